package store

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
)

// AddMember adds an uncompressed member without a date, so that equal contents give equal archives.
func AddMember(archive *zip.Writer, name string, data []byte) error {
	w, err := NewMember(archive, name)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// NewMember is [AddMember] for contents that are written in parts.
func NewMember(archive *zip.Writer, name string) (io.Writer, error) {
	const firstDay = 1<<5 | 1 // 1980-01-01, the earliest date that zip has
	return archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, ModifiedDate: firstDay})
}

// ReadMember reads a member of at most limit bytes, and verifies its checksum.
func ReadMember(archive *zip.Reader, name string, limit int) ([]byte, error) {
	member, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer member.Close()
	data, err := io.ReadAll(io.LimitReader(member, int64(limit)+1))
	if err == nil && len(data) > limit {
		err = errors.New("it is too long")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return data, nil
}
