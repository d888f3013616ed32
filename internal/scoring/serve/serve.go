// Package serve scores rows for a program that keeps this one running, as the Python package does.
// It reads them with the code of the predict command.
//
// A request is one packet of JSON on a Unix socket. A model or rows come as a path, or as an open file beside
// the packet, which needs no name and so cannot be left behind. An answer is two little-endian lengths of
// 64 bits, and then so many bytes of JSON and of float64 numbers. Both ends must be of one release.
package serve

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"localsgd/internal/scoring/modelfile"
	"localsgd/internal/sys/fault"
	"localsgd/internal/sys/pages"
)

type request struct {
	// Do is "load" for the model at Path, "describe", or for the rows at Path "score" or "explain".
	Do   string `json:"do"`
	Path string `json:"path"`
	// Model is the client's number for it. Forget lists those that it will not use again.
	Model  int   `json:"model"`
	Forget []int `json:"forget"`
	// Reasons, unless it is 0, asks for each row's largest effects and not for all.
	Reasons int `json:"reasons"`
	Threads int `json:"threads"`

	// file is the descriptor that came with the request, or 0.
	file int
}

type answer struct {
	// Path is what the messages call the rows.
	Path  string `json:"path"`
	Error string `json:"error,omitempty"`
	// Code is the exit code that the error would have.
	Code int `json:"code,omitempty"`
	// Width is how many numbers a row has.
	Width    int      `json:"width,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	Cautions []string `json:"cautions,omitempty"`
	// Features and Terms describe a model.
	Features []string `json:"features,omitempty"`
	Terms    []term   `json:"terms,omitempty"`

	numbers []float64
}

// term is a table's column or cross, with its features from First to before End.
type term struct {
	Name  string `json:"name"`
	First uint32 `json:"first"`
	End   uint32 `json:"end"`
}

// Run answers the requests on a socket until that is closed. It then returns at once, even in the
// middle of a request, since the client is gone.
func Run(socket int, out io.Writer) error {
	requests, ended := make(chan *request), make(chan error, 2)
	go func() {
		for packet := make([]byte, 1<<20); ; {
			r, err := receive(socket, packet)
			if err != nil {
				ended <- err
				return
			}
			requests <- r
		}
	}()
	go func() { ended <- answerAll(requests, bufio.NewWriter(out)) }()
	if err := <-ended; !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func receive(socket int, packet []byte) (*request, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	n, rightsLength, _, _, err := unix.Recvmsg(socket, packet, rights, 0)
	switch {
	case errors.Is(err, unix.EINTR):
		return receive(socket, packet)
	case err != nil:
		return nil, fault.Input("serve is for the Python package, and needs a socket as its input (%w); to score a file, use predict", err)
	case n == 0:
		return nil, io.EOF
	}
	r := &request{}
	if err := json.Unmarshal(packet[:n], r); err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:rightsLength])
	if err != nil || len(messages) == 0 {
		return r, err
	}
	files, err := unix.ParseUnixRights(&messages[0])
	if len(files) > 0 {
		r.file, r.Path = files[0], fmt.Sprint("/dev/fd/", files[0])
	}
	return r, err
}

func answerAll(requests <-chan *request, out *bufio.Writer) error {
	models := map[int]*loaded{}
	for {
		r := <-requests
		a, err := respond(models, r)
		if err != nil {
			a = &answer{Error: err.Error(), Code: fault.Code(err)}
		}
		if a.Path = r.Path; r.file > 0 {
			_ = unix.Close(r.file) // it was only read
		}
		if err := a.write(out); err != nil {
			return err
		}
	}
}

func respond(models map[int]*loaded, r *request) (*answer, error) {
	for _, number := range r.Forget {
		delete(models, number)
	}
	switch m := models[r.Model]; {
	case r.Do == "load":
		stored, err := modelfile.Load(r.Path)
		if err == nil {
			models[r.Model] = newLoaded(stored)
		}
		return &answer{}, err
	case m == nil:
		return nil, fmt.Errorf("no model %d has been loaded", r.Model)
	case r.Do == "describe":
		return m.describe(), nil
	case r.Do == "score":
		return m.score(r)
	case r.Do == "explain":
		return m.explain(r)
	}
	return nil, fmt.Errorf("there is no request %q; the Python package and the program must be of one release", r.Do)
}

func (a *answer) write(out *bufio.Writer) error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	numbers := pages.Bytes(a.numbers)
	lengths := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), uint64(len(numbers)))
	for _, part := range [][]byte{lengths, text, numbers} {
		_, _ = out.Write(part) // Flush reports it
	}
	return out.Flush()
}
