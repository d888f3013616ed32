package spill

import "golang.org/x/sys/unix"

const neverNamed = unix.O_TMPFILE

const populate = unix.MADV_POPULATE_READ
