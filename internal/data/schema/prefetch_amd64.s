#include "textflag.h"

// func prefetch(slot *keySlot)
TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVQ       slot+0(FP), AX
	PREFETCHT0 (AX)
	RET
