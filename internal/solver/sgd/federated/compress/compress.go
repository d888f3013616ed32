// Package compress shortens vectors for a message, with error feedback: to encode a vector
// takes from it what the message holds, and leaves what it lacks for the next one.
//
// NaN and infinity get through, so that a run which has diverged is seen to.
package compress

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"strings"
)

// A Codec is a form of message. It is not safe for concurrent use.
type Codec interface {
	// Bytes is the length of the message for so many values.
	Bytes(values int) int
	// Encode fills a message, and subtracts what it stands for from the values.
	Encode(message []byte, values []float64)
	// AddTo adds a multiple of what a message stands for to the values.
	AddTo(values []float64, weight float64, message []byte)
}

// Block is the number of values that share a scale. A vector's message is those of its
// parts in turn, if it is cut at multiples of Block and the codec is not [TopK].
const Block = 256

// Parse reads float32, int8 or topk:F, and also gives the text in one spelling. For none the codec is nil.
func Parse(text string) (codec Codec, canonical string, err error) {
	name, argument, _ := strings.Cut(text, ":")
	share, err := strconv.ParseFloat(strings.TrimSpace(argument), 64)
	switch {
	case text == "none":
		return nil, text, nil
	case text == "float32":
		return Float32{}, text, nil
	case text == "int8":
		return Int8{}, text, nil
	case (name == "topk" || name == "top-k") && err == nil && share > 0 && share <= 1:
		return &TopK{Share: share}, "topk:" + strconv.FormatFloat(share, 'g', -1, 64), nil
	}
	return nil, "", errors.New("use none, float32, int8, or topk:F with F above 0 and up to 1, as in topk:0.01")
}

// Float32 rounds each value to single precision.
type Float32 struct{}

// Bytes implements [Codec].
func (Float32) Bytes(values int) int { return 4 * values }

// Encode implements [Codec].
func (Float32) Encode(message []byte, values []float64) {
	for i, value := range values {
		single := float32(value)
		binary.LittleEndian.PutUint32(message[4*i:], math.Float32bits(single))
		values[i] = value - float64(single)
	}
}

// AddTo implements [Codec].
func (Float32) AddTo(values []float64, weight float64, message []byte) {
	for i := range values {
		values[i] += weight * float64(math.Float32frombits(binary.LittleEndian.Uint32(message[4*i:])))
	}
}

// Int8 rounds each value to the nearest multiple of 1/127 of the largest in its [Block].
type Int8 struct{}

const scaleBytes = 8

// Bytes implements [Codec].
func (Int8) Bytes(values int) int { return values + (values+Block-1)/Block*scaleBytes }

// magnitude orders values by size, with NaN above all.
func magnitude(value float64) uint64 { return math.Float64bits(value) &^ (1 << 63) }

// Encode implements [Codec].
func (Int8) Encode(message []byte, values []float64) {
	// Adding rounder leaves the nearest whole number in the low bits.
	const rounder, tiny = 3 << 51, 1e-300
	for len(values) > 0 {
		block, top := values[:min(len(values), Block)], uint64(0)
		for _, value := range block {
			top = max(top, magnitude(value))
		}
		scale := max(math.Float64frombits(top)/math.MaxInt8, tiny)
		binary.LittleEndian.PutUint64(message, math.Float64bits(scale))
		levels, inverse := message[scaleBytes:][:len(block)], 1/scale
		for i, value := range block {
			shifted := value*inverse + rounder
			levels[i], block[i] = byte(math.Float64bits(shifted)), value-(shifted-rounder)*scale
		}
		message, values = message[scaleBytes+len(block):], values[len(block):]
	}
}

// AddTo implements [Codec].
func (Int8) AddTo(values []float64, weight float64, message []byte) {
	for len(values) > 0 {
		block, scale := values[:min(len(values), Block)], weight*math.Float64frombits(binary.LittleEndian.Uint64(message))
		for i, level := range message[scaleBytes:][:len(block)] {
			block[i] += scale * levelValues[level]
		}
		message, values = message[scaleBytes+len(block):], values[len(block):]
	}
}

// levelValues is faster than a conversion, which waits for the one before.
var levelValues = func() (values [256]float64) {
	for level := range values {
		values[level] = float64(int8(level))
	}
	return values
}()
