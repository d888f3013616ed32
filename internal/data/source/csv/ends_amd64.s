#include "textflag.h"

#define ENDS  DI
#define BYTES SI
#define AT    BX
#define FOUND DX // a bit for each byte of the block that ends a cell
#define NEXT  CX // where the next block's ends go

#define SEPARATORS Y3
#define BREAKS     Y4

#define MATCH(offset, mask) \
	VMOVDQU   offset(BYTES)(AT*1), Y0; \
	VPCMPEQB  SEPARATORS, Y0, Y1;      \
	VPCMPEQB  BREAKS, Y0, Y0;          \
	VPOR      Y0, Y1, Y0;              \
	VPMOVMSKB Y0, mask

#define LIST(offset) TZCNTQ FOUND, AX; ADDL AT, AX; MOVL AX, offset(ENDS); BLSRQ FOUND, FOUND

// func listEndsAVX2(ends *int32, text *byte, from, to int, separator byte) (n int)
TEXT ·listEndsAVX2(SB), NOSPLIT, $0-48
	MOVQ         ends+0(FP), ENDS
	MOVQ         text+8(FP), BYTES
	MOVQ         from+16(FP), AT
	MOVBLZX      separator+32(FP), AX
	VMOVD        AX, X0
	VPBROADCASTB X0, SEPARATORS
	MOVL         $'\n', AX
	VMOVD        AX, X0
	VPBROADCASTB X0, BREAKS

block:
	MATCH(0, FOUND)
	MATCH(32, AX)
	SHLQ    $32, AX
	ORQ     AX, FOUND
	POPCNTQ FOUND, NEXT
	LEAQ    (ENDS)(NEXT*4), NEXT

	// Eight at a time make the loop's length predictable. The next block overwrites any surplus.
eight:
	LIST(0)
	LIST(4)
	LIST(8)
	LIST(12)
	LIST(16)
	LIST(20)
	LIST(24)
	LIST(28)
	ADDQ $32, ENDS
	CMPQ ENDS, NEXT
	JCS  eight

	MOVQ NEXT, ENDS
	ADDQ $64, AT
	CMPQ AT, to+24(FP)
	JLT  block

	VZEROUPPER
	SUBQ ends+0(FP), ENDS
	SHRQ $2, ENDS
	MOVQ ENDS, n+40(FP)
	RET
