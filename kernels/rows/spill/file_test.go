package spill

import (
	"os"
	"testing"
)

// Like a full NFS server, /dev/null takes every write and fails only when it is to keep them.
func TestAFailureThatOnlySyncingShowsIsKept(t *testing.T) {
	device, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	f := &File{file: device}
	if f.Write([]byte("rows"), 0); f.Err() != nil {
		t.Fatal("the write itself failed")
	}
	if f.Close(); f.Err() == nil {
		t.Error("no error")
	}
}
