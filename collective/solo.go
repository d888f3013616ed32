package collective

import "os"

// Solo returns a job of one rank that does not use MPI. Unlike an MPI job, it
// may be used from any goroutine.
func Solo() Comm { return solo{} }

type solo struct{}

const noPeer = "collective: a one-rank job has no other rank"

func (solo) Rank() int                           { return 0 }
func (solo) Size() int                           { return 1 }
func (solo) Allreduce([]float64, Op)             {}
func (solo) Broadcast(data []byte, _ int) []byte { return data }
func (solo) Allgather(data []byte) [][]byte      { return [][]byte{data} }
func (solo) Alltoall(send, receive [][]byte)     { receive[0] = append(receive[0][:0], send[0]...) }
func (solo) Send([]byte, int)                    { panic(noPeer) }
func (solo) Receive(int) []byte                  { panic(noPeer) }
func (solo) Abort(code int)                      { os.Exit(code) }
func (solo) Close()                              {}

func (solo) Alltoallv(send []byte, counts []int, receive []byte, _ []int, size int) {
	copy(receive, send[:counts[0]*size])
}
