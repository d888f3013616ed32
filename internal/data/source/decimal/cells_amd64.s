#include "textflag.h"

#define NUMBERS R8
#define REST    DI
#define CELLS   R9
#define I       R10
#define LEFT    R11 // cells in REST
#define AT      SI  // the cell's first byte, and then the first after any minus
#define LENGTH  R12
#define SIGN    R13 // 1 for a minus
#define POINT   BX  // the bit of the first decimal mark, if there is one
#define WRONG   DX  // 0 if the cell is a number
#define WHOLE   CX  // digits before the mark

#define MARKS    X7
#define QUOTES   X8
#define ZEROS    X9
#define NINES    X13
#define TENS     X12
#define HUNDREDS X11
#define MYRIADS  X10

#define FILL(pattern, x) MOVL $pattern, AX; VMOVD AX, x; VPBROADCASTD x, x

// func shortCellsAVX2(numbers *float64, rest *int32, text *byte, cells *Span, n int, mark byte) (left int)
TEXT ·shortCellsAVX2(SB), NOSPLIT, $0-56
	MOVQ         numbers+0(FP), NUMBERS
	MOVQ         rest+8(FP), REST
	MOVQ         cells+24(FP), CELLS
	XORL         I, I
	XORL         LEFT, LEFT
	MOVBLZX      mark+40(FP), AX
	VMOVD        AX, MARKS
	VPBROADCASTB MARKS, MARKS
	FILL(0x22222222, QUOTES)
	FILL(0x30303030, ZEROS)
	FILL(0x09090909, NINES)
	FILL(0x010a010a, TENS)
	FILL(0x00010064, HUNDREDS)
	FILL(0x00012710, MYRIADS)

cell:
	MOVL    (CELLS)(I*8), AT
	MOVL    4(CELLS)(I*8), LENGTH
	SUBL    AT, LENGTH
	ADDQ    text+16(FP), AT
	MOVL    $16, AX
	CMPL    LENGTH, AX
	CMOVLHI AX, LENGTH

	// The cell is left if it has a byte up to '"', or a sixteenth.
	VMOVDQU   (AT), X0
	VPMINUB   QUOTES, X0, X1
	VPCMPEQB  X0, X1, X1
	VPMOVMSKB X1, AX
	ORL       $0x8000, AX
	BZHIL     LENGTH, AX, AX
	JNE       leave

	// Perhaps a minus.
	XORL  SIGN, SIGN
	CMPB  (AT), $'-'
	SETEQ SIGN
	ADDQ  SIGN, AT
	SUBL  SIGN, LENGTH

	// Digits, perhaps a mark, and nothing else. Without one, it is taken to lie at the end.
	VMOVDQU   (AT), X0
	VPCMPEQB  MARKS, X0, X1
	VPMOVMSKB X1, POINT
	BZHIL     LENGTH, POINT, POINT
	BLSIL     POINT, POINT
	VPSUBB    ZEROS, X0, X0
	VPMINUB   NINES, X0, X1
	VPCMPEQB  X0, X1, X1
	VPMOVMSKB X1, WRONG
	NOTL      WRONG
	BZHIL     LENGTH, WRONG, WRONG
	XORL      POINT, WRONG
	MOVL      POINT, WHOLE
	BTSL      LENGTH, WHOLE
	TZCNTL    WHOLE, WHOLE

	// LENGTH becomes the number of digits, which may not be 0, and then of those after the mark.
	NEGL POINT
	SBBL $0, LENGTH
	CMPL LENGTH, $1
	SBBL AX, AX
	ORL  AX, WRONG
	SUBL WHOLE, LENGTH
	ANDL $15, LENGTH
	ANDL $15, WHOLE

	// Line up the digits, and join them in twos, fours and eights.
	SHLL       $4, WHOLE
	ADDL       LENGTH, WHOLE
	SHLL       $4, WHOLE
	LEAQ       ·alignments(SB), AX
	VPSHUFB    (AX)(WHOLE*1), X0, X0
	VPMADDUBSW TENS, X0, X0
	VPMADDWD   HUNDREDS, X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   MYRIADS, X0, X0

	// number = sign * (high*1e8 + low) / 10^places, which rounds once.
	VMOVQ      X0, AX
	MOVL       AX, WHOLE
	SHRQ       $32, AX
	IMUL3Q     $100000000, WHOLE, WHOLE
	ADDQ       WHOLE, AX
	VCVTSI2SDQ AX, X0, X0
	LEAQ       ·powersOfTen(SB), AX
	VDIVSD     (AX)(LENGTH*8), X0, X0
	VMOVQ      X0, AX
	SHLQ       $63, SIGN
	ORQ        SIGN, AX
	MOVQ       $0x7ff8000000000001, WHOLE
	TESTL      WRONG, WRONG
	CMOVQNE    WHOLE, AX
	MOVQ       AX, (NUMBERS)(I*8)

next:
	INCQ I
	CMPQ I, n+32(FP)
	JLT  cell

	MOVQ LEFT, left+48(FP)
	RET

leave:
	MOVL I, (REST)(LEFT*4)
	INCQ LEFT
	JMP  next
