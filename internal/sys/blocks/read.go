package blocks

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"

	"localsgd/collective"
	"localsgd/internal/sys/cluster"
	"localsgd/internal/sys/pages"
)

// Read is called by all ranks together, each with the blocks that it wants. use gets each block's number and its
// bytes, which are aligned for any number, in any order. All ranks get the same error.
func Read(comm collective.Comm, path string, wanted []Block, use func(i int, data []byte) error) error {
	var failure error
	var lacking []Block
	var numbers []int
	file, openErr := os.Open(path)
	if openErr == nil {
		defer file.Close()
	}
	read := func(b Block) ([]byte, error) {
		if openErr != nil {
			return nil, openErr
		}
		return b.read(file)
	}
	for i, block := range wanted {
		// This host may have no such file, or another one. Only rank 0's counts.
		if data, err := read(block); err == nil {
			failure = cmp.Or(failure, use(i, data))
		} else if comm.Rank() == 0 {
			failure = cmp.Or(failure, err)
		} else {
			lacking, numbers = append(lacking, block), append(numbers, i)
		}
	}
	for rank, blocks := range cluster.Gather(comm, lacking) {
		for i := 0; comm.Rank() == 0 && i < len(blocks); i++ {
			data, err := read(blocks[i])
			failure = cmp.Or(failure, err)
			comm.Send(data, rank)
		}
	}
	for _, i := range numbers {
		if data := comm.Receive(0); int64(len(data)) == wanted[i].Size {
			failure = cmp.Or(failure, use(i, append(room(wanted[i].Size)[:0], data...)))
		}
	}
	return cluster.Agree(comm, failure)
}

func room(size int64) []byte { return pages.Bytes(make([]float64, (size+7)/8))[:size] }

func (b Block) read(file *os.File) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if b.Size < 0 || b.Size > info.Size() {
		return nil, fmt.Errorf("%s lies outside the file", b.Name)
	}
	data := room(b.Size)
	if _, err := file.ReadAt(data, b.Offset); err != nil {
		return nil, fmt.Errorf("%s: %w", b.Name, err)
	}
	if crc32.ChecksumIEEE(data) != b.CRC {
		return nil, fmt.Errorf("%s fails its checksum", b.Name)
	}
	return data, nil
}
