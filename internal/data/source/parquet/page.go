package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"localsgd/internal/data/source/columnar"
	"localsgd/internal/data/source/raw"
	"localsgd/internal/sys/pages"
	"localsgd/kernels/simd"
)

// The limits on a page, and on one page of every column together, which is what a row needs.
const (
	maxPageBytes  = 1 << 30
	maxPageValues = 1 << 26
	maxRowOfPages = 3 << 30
)

// page is decoded by the first thread that needs it, and read by all whose rows it holds.
type page struct {
	*column
	header format.PageHeader
	codec  format.CompressionCodec
	// offset is where the data starts in the file.
	offset int64
	// first and end are rows of the row group.
	first, end int64
	dictionary *page
	// users counts the batches that hold the page, and the cursor.
	users atomic.Int32

	lock sync.Mutex
	*contents
	err error
}

// contents is a decoded page.
type contents struct {
	own raw.Values
	// Row i is cell index[i] of from, or cell i if there is no index.
	from  *raw.Values
	index []uint32
}

// spare keeps the memory of pages, which otherwise costs more to fault in than to fill.
var spare = sync.Pool{New: func() any { return new(contents) }}

func (p *page) release() {
	if p.users.Add(-1) == 0 && p.contents != nil {
		spare.Put(p.contents)
	}
}

// cost is roughly the memory of the decoded page, with its dictionary.
func (p *page) cost() int64 {
	if p == nil {
		return 0
	}
	return int64(p.header.UncompressedPageSize) + 12*(p.end-p.first) + p.dictionary.cost()
}

// decoder is one thread's buffers.
type decoder struct {
	unpacker
	packed []byte
	levels []uint32
}

// load decodes the page, unless that has been done. Without wait it leaves a page that another thread is at.
func (p *page) load(d *decoder, file io.ReaderAt, wait bool) error {
	if wait {
		p.lock.Lock()
	} else if !p.lock.TryLock() {
		return nil
	}
	defer p.lock.Unlock()
	if p.contents != nil || p.err != nil {
		return p.err
	}
	if p.dictionary != nil {
		if p.err = p.dictionary.load(d, file, true); p.err != nil {
			return p.err
		}
	}
	p.contents = spare.Get().(*contents)
	p.from, p.index = &p.own, p.index[:0]
	p.err = p.decode(d, file)
	if _, ok := errors.AsType[unsupported](p.err); !ok && p.err != nil {
		p.err = damaged("in the column %q: %v", p.Name, p.err)
	}
	return p.err
}

func (p *page) decode(d *decoder, file io.ReaderAt) (err error) {
	defer columnar.Recover(&err, errors.New)
	h := &p.header
	d.packed = slices.Grow(d.packed[:0], int(h.CompressedPageSize))[:h.CompressedPageSize]
	if _, err := file.ReadAt(d.packed, p.offset); err != nil {
		return err
	}
	if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(d.packed) {
		return errors.New("a page fails its checksum")
	}
	if h.Type == format.DataPageV2 {
		return p.decodeV2(d)
	}
	data, err := d.unpack(p.codec, d.packed, int(h.UncompressedPageSize))
	if err != nil {
		return err
	}
	if h.Type == format.DictionaryPage {
		return p.readValues(&p.own, data, format.Plain, int(h.DictionaryPageHeader.V.NumValues))
	}
	var levels []byte
	if p.repeated { // only [File.Strings] reads such a column, and it needs no rows
		if _, data, err = withLength(data); err != nil {
			return err
		}
	}
	if p.defined > 0 {
		if h.DataPageHeader.V.DefinitionLevelEncoding != format.RLE {
			return unsupported{errors.New("its nulls are bit-packed, as only the earliest writers did; write it again")}
		}
		if levels, data, err = withLength(data); err != nil {
			return err
		}
	}
	return p.decodeRows(d, levels, data, h.DataPageHeader.V.Encoding)
}

// decodeV2 reads a page whose levels come first, and are not compressed.
func (p *page) decodeV2(d *decoder) (err error) {
	h := &p.header.DataPageHeaderV2.V
	from, to := int(h.RepetitionLevelsByteLength), int(h.RepetitionLevelsByteLength)+int(h.DefinitionLevelsByteLength)
	size := int(p.header.UncompressedPageSize) - to
	if from < 0 || to < from || to > len(d.packed) || size < 0 {
		return errSize
	}
	data := d.packed[to:]
	if size > 0 && (!h.IsCompressed.Valid || h.IsCompressed.V) {
		if data, err = d.unpack(p.codec, data, size); err != nil {
			return err
		}
	}
	return p.decodeRows(d, d.packed[from:to], data, h.Encoding)
}

func (p *page) decodeRows(d *decoder, levels, data []byte, encoding format.Encoding) (err error) {
	rows := int(p.end - p.first)
	present, err := p.countPresent(d, levels, rows)
	switch {
	case err != nil:
	case present > 0 && (encoding == format.RLEDictionary || encoding == format.PlainDictionary): //nolint:staticcheck // an older name
		err = p.readIndex(data, present)
	case present > 0 && p.physical == format.Boolean:
		p.from = columnar.Booleans
		p.index, err = readBooleans(p.index, data, encoding, present)
	default:
		err = p.readValues(&p.own, data, encoding, present)
	}
	if err == nil && len(p.index) > 0 && int(slices.Max(p.index)) >= len(p.from.Numbers) {
		err = fmt.Errorf("a page asks for entry %d of a dictionary of %d", slices.Max(p.index), len(p.from.Numbers))
	}
	if err != nil {
		return err
	}
	if present < rows {
		p.spread(d.levels, present)
	}
	if p.from != &p.own && len(p.from.Spans) == 0 {
		p.lookUp()
	}
	return nil
}

// lookUp replaces the index by the dictionary's numbers. That is quick while the cache
// holds one dictionary, and slow later, when a row needs those of all columns.
func (p *page) lookUp() {
	p.own.Reset(len(p.index))
	numbers, dictionary := p.own.Numbers[:len(p.index)], p.from.Numbers
	if len(dictionary) <= numbersInALine*len(p.index) { // most of its cache lines will be needed
		prefetch(dictionary)
	}
	for i, at := range p.index {
		if int(at) < len(dictionary) {
			numbers[i] = dictionary[at]
		} else {
			numbers[i] = math.NaN()
		}
	}
	p.from, p.index = &p.own, p.index[:0]
}

const numbersInALine = 8

func prefetch(numbers []float64) {
	if len(numbers) > 0 {
		simd.Prefetch(&pages.Bytes(numbers)[0], 8*len(numbers))
	}
}

// spread gives each row its value or null, from the last, so that none is overwritten.
func (p *page) spread(levels []uint32, present int) {
	rows := len(levels)
	indexed := len(p.index) > 0
	p.index = slices.Grow(p.index, rows-len(p.index))[:rows]
	for row := rows - 1; row >= 0; row-- {
		if levels[row] != p.defined {
			p.index[row] = raw.Null
			continue
		}
		present--
		if indexed {
			p.index[row] = p.index[present]
		} else {
			p.index[row] = uint32(present)
		}
	}
}

// countPresent leaves the rows' definition levels in the decoder, unless no row is null.
func (p *page) countPresent(d *decoder, levels []byte, rows int) (present int, err error) {
	if p.defined == 0 || isOneRun(levels, rows, p.defined) {
		return rows, nil
	}
	d.levels, err = readHybrid(d.levels, levels, bits.Len32(p.defined), rows)
	for _, level := range d.levels {
		if level == p.defined {
			present++
		}
	}
	return present, err
}

func (p *page) readIndex(data []byte, n int) (err error) {
	if p.dictionary == nil || len(data) == 0 || p.physical == format.Boolean {
		return errors.New("a page needs a dictionary, and there is none")
	}
	p.from = &p.dictionary.own
	p.index, err = readHybrid(p.index, data[1:], int(data[0]), n)
	return err
}
