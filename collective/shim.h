// Handles and constants differ in type between MPI libraries, so they stay on
// this side of the binding. The error handler aborts the job, which is why no
// return code is passed on.
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static inline int shim_init(void) {
	// MPICH installs a SIGUSR1 handler without SA_ONSTACK, which is fatal to Go.
	// UCX takes SIGHUP for its debug log, and the faults that Go turns into panics.
	const int kept[] = {SIGUSR1, SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
	enum { count = sizeof kept / sizeof *kept };
	struct sigaction saved[count];
	int provided = MPI_THREAD_SINGLE;
	for (int i = 0; i < count; i++) sigaction(kept[i], NULL, &saved[i]);
	MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
	for (int i = 0; i < count; i++) sigaction(kept[i], &saved[i], NULL);
	// Since MPI 4.0 a launcher may choose another initial handler.
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
	return provided >= MPI_THREAD_FUNNELED;
}

// It stays true after MPI_Finalize.
static inline int shim_started(void) {
	int started;
	MPI_Initialized(&started);
	return started;
}

static inline int shim_rank(void) {
	int rank;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	return rank;
}

static inline int shim_size(void) {
	int size;
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	return size;
}

static inline void shim_allreduce(void *values, int count, int max) {
	MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, max ? MPI_MAX : MPI_SUM, MPI_COMM_WORLD);
}

static inline void shim_broadcast(void *data, int count, int root) {
	MPI_Bcast(data, count, MPI_BYTE, root, MPI_COMM_WORLD);
}

static inline void shim_allgather_lengths(void *lengths) {
	MPI_Allgather(MPI_IN_PLACE, 1, MPI_INT64_T, lengths, 1, MPI_INT64_T, MPI_COMM_WORLD);
}

static inline void shim_allgatherv(void *all, int *counts, int *offsets) {
	MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all, counts, offsets, MPI_BYTE, MPI_COMM_WORLD);
}

static inline void shim_alltoall_lengths(void *send, void *receive) {
	MPI_Alltoall(send, 1, MPI_INT64_T, receive, 1, MPI_INT64_T, MPI_COMM_WORLD);
}

// layout holds the counts and then the offsets of what is sent, and the same of what is received.
static inline void shim_alltoallv(void *send, void *receive, int *layout, int ranks, int size) {
	MPI_Datatype item;
	MPI_Type_contiguous(size, MPI_BYTE, &item);
	MPI_Type_commit(&item);
	MPI_Alltoallv(send, layout, layout + ranks, item, receive, layout + 2 * ranks, layout + 3 * ranks, item, MPI_COMM_WORLD);
	MPI_Type_free(&item);
}

enum { shim_tag_exchange, shim_tag_message, shim_tag_first_channel };

// A side with nothing to move is skipped; its peer knows the length too.
static inline void shim_exchange(void *send, int send_count, int to, void *receive, int receive_count, int from) {
	// The send is announced first. MPI_Sendrecv may clear the peer to send before that, and over
	// TCP the answer then waits behind the peer's data, so that the two directions take turns.
	MPI_Request sending;
	MPI_Isend(send, send_count, MPI_BYTE, send_count ? to : MPI_PROC_NULL, shim_tag_exchange, MPI_COMM_WORLD, &sending);
	MPI_Recv(receive, receive_count, MPI_BYTE, receive_count ? from : MPI_PROC_NULL, shim_tag_exchange, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&sending, MPI_STATUS_IGNORE);
}

static inline void shim_send(void *data, int count, int to) {
	MPI_Send(data, count, MPI_BYTE, to, shim_tag_message, MPI_COMM_WORLD);
}

static inline void shim_receive(void *data, int count, int from) {
	MPI_Recv(data, count, MPI_BYTE, from, shim_tag_message, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static inline void *shim_new_requests(int count) { return malloc(count * sizeof(MPI_Request)); }

static inline void shim_start(void *data, int count, int peer, int channel, bool send, void *requests, int i) {
	MPI_Request *request = (MPI_Request *)requests + i;
	if (send) MPI_Isend(data, count, MPI_BYTE, peer, shim_tag_first_channel + channel, MPI_COMM_WORLD, request);
	else MPI_Irecv(data, count, MPI_BYTE, peer, shim_tag_first_channel + channel, MPI_COMM_WORLD, request);
}

// A request that has ended becomes null, and then counts as ended. A call on one moves them all.
static inline bool shim_ended(void *requests, int count, bool wait) {
	int ended = 1;
	for (int i = 0; i < count && ended; i++) {
		if (wait) MPI_Wait((MPI_Request *)requests + i, MPI_STATUS_IGNORE);
		else MPI_Test((MPI_Request *)requests + i, &ended, MPI_STATUS_IGNORE);
	}
	return ended;
}

static inline void shim_abort(int code) { MPI_Abort(MPI_COMM_WORLD, code); }

static inline void shim_finalize(void) {
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
}
