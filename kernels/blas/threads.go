package blas

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

// Weak, so that any library with a CBLAS interface links.
extern void openblas_set_num_threads(int) __attribute__((weak));
extern int blas_thread_shutdown_(void) __attribute__((weak));
extern char *openblas_get_config(void) __attribute__((weak));
extern void MKL_Set_Num_Threads(int) __attribute__((weak));
extern void bli_thread_set_num_threads(int64_t) __attribute__((weak));

// Looked up as the program starts, since an OpenMP build may replace the library after linking.
static void (*set_openmp_threads)(int);

static void hold_this_thread(void) { set_openmp_threads(1); }

// It reports whether OpenMP is loaded.
static int use_one_thread(void) {
	if (openblas_set_num_threads) openblas_set_num_threads(1);
	// OpenBLAS starts its pool while loading, and idle threads spin.
	if (blas_thread_shutdown_) blas_thread_shutdown_();
	if (MKL_Set_Num_Threads) MKL_Set_Num_Threads(1);
	if (bli_thread_set_num_threads) bli_thread_set_num_threads(1);
	set_openmp_threads = dlsym(RTLD_DEFAULT, "omp_set_num_threads");
	return set_openmp_threads != 0;
}

static const char *library(void) {
	if (openblas_get_config) return openblas_get_config();
	if (MKL_Set_Num_Threads) return "Intel MKL";
	if (bli_thread_set_num_threads) return "BLIS";
	return "a CBLAS library";
}
*/
import "C"

import (
	"runtime"

	"gonum.org/v1/netlib/blas/netlib"
)

var linked netlib.Implementation

var openMP = C.use_one_thread() != 0

// hold keeps the calling goroutine's BLAS calls to one thread, until release. An OpenMP
// build asks each calling thread for its own count, and a new thread starts with all cores.
func hold() {
	if openMP {
		runtime.LockOSThread()
		C.hold_this_thread()
	}
}

func release() {
	if openMP {
		runtime.UnlockOSThread()
	}
}

// Library describes the linked library.
func Library() string { return C.GoString(C.library()) }
