package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errSize = errors.New("a page does not unpack to the size that it claims")

// unpacker is one thread's decompressors and buffer.
type unpacker struct {
	plain []byte
	zstd  *zstd.Decoder
}

// unpack returns size bytes, which are valid until the next call. The size is believed only
// as far as the codec could reach it.
func (u *unpacker) unpack(codec format.CompressionCodec, packed []byte, size int) (_ []byte, err error) {
	const bestSnappy, bestLZ4 = 32, 256
	switch codec {
	case format.Uncompressed:
		return packed, nil
	case format.Snappy:
		if claimed, err := snappy.DecodedLen(packed); err != nil || claimed != size || size > bestSnappy*len(packed) {
			return nil, errSize
		}
		u.plain, err = snappy.Decode(slices.Grow(u.plain[:0], size)[:size], packed)
	case format.Lz4, format.Lz4Raw:
		if size > bestLZ4*len(packed) {
			return nil, errSize
		}
		u.plain = slices.Grow(u.plain[:0], size)[:size]
		if codec != format.Lz4 || !unpackHadoop(u.plain, packed) {
			var n int
			n, err = lz4.UncompressBlock(packed, u.plain)
			u.plain = u.plain[:n]
		}
	case format.Gzip:
		var stream io.Reader
		if stream, err = gzip.NewReader(bytes.NewReader(packed)); err == nil {
			err = u.read(stream, size)
		}
	case format.Brotli:
		err = u.read(brotli.NewReader(bytes.NewReader(packed)), size)
	case format.Zstd:
		err = u.readZstd(packed, size)
	case format.LZO:
		fallthrough
	default:
		return nil, unsupported{fmt.Errorf("it is compressed with %v, which cannot be read; write it with snappy or zstd", codec)}
	}
	if err == nil && len(u.plain) != size {
		err = errSize
	}
	return u.plain, err
}

// unsupported marks an error that is no damage.
type unsupported struct{ error }

// read grows the buffer only as bytes come.
func (u *unpacker) read(stream io.Reader, size int) error {
	plain := bytes.NewBuffer(u.plain[:0])
	_, err := plain.ReadFrom(io.LimitReader(stream, int64(size)+1))
	u.plain = plain.Bytes()
	return err
}

func (u *unpacker) readZstd(packed []byte, size int) (err error) {
	if u.zstd == nil {
		// With a concurrency of 1 the decoder starts no goroutine, and needs no Close.
		const largestWindow = 128 << 20
		if u.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow),
			zstd.WithDecodeAllCapLimit(true)); err != nil {
			return err
		}
	}
	const usualPage, slack = 8 << 20, 64
	if size <= usualPage {
		u.plain, err = u.zstd.DecodeAll(packed, slices.Grow(u.plain[:0], size+slack))
		return err
	}
	if err := u.zstd.Reset(io.MultiReader(bytes.NewReader(packed))); err != nil {
		return err
	}
	return u.read(u.zstd, size)
}

// unpackHadoop reads LZ4 blocks that each follow their two sizes, and reports whether packed is such.
func unpackHadoop(plain, packed []byte) bool {
	for len(packed) >= 8 {
		size, length := int(binary.BigEndian.Uint32(packed)), int(binary.BigEndian.Uint32(packed[4:]))
		if size > len(plain) || length > len(packed)-8 {
			return false
		}
		if n, err := lz4.UncompressBlock(packed[8:][:length], plain[:size]); err != nil || n != size {
			return false
		}
		plain, packed = plain[size:], packed[8+length:]
	}
	return len(plain)+len(packed) == 0
}
