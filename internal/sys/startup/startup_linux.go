package startup

/*
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

static struct sigaction inherited_hangup;

static void before_libraries(int count, char **args, char **environment) {
	sigaction(SIGHUP, NULL, &inherited_hangup);
	// Asked to bind threads, the OpenMP under a BLAS binds the first one as it loads. All of Go's
	// would inherit that one core. setenv does not work this early, so the entries are replaced.
	static const char *const binding[] = {"OMP_PROC_BIND=", "OMP_PLACES=", "GOMP_CPU_AFFINITY=", "KMP_AFFINITY="};
	static char unbound[] = "OMP_PROC_BIND=false";
	for (char **entry = environment; entry && *entry; entry++)
		for (size_t i = 0; i < sizeof binding / sizeof *binding; i++)
			if (strncmp(*entry, binding[i], strlen(binding[i])) == 0) *entry = unbound;
}

// Only glibc passes these arguments.
#ifdef __GLIBC__
__attribute__((section(".preinit_array"), used)) static void (*preinit)(int, char **, char **) = before_libraries;

// UCX takes SIGHUP for its debug log, which hides that nohup had it ignored.
__attribute__((constructor)) static void after_libraries(void) { sigaction(SIGHUP, &inherited_hangup, NULL); }

// malloc reserves 64 MB of addresses for each thread. Under ulimit -v, a thread that starts late
// would take what was left for Go's runtime, which then dies with a stack trace.
__attribute__((constructor)) static void share_one_arena(void) {
	struct rlimit addresses;
	if (getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) mallopt(M_ARENA_MAX, 1);
}
#endif
*/
import "C"
