#include "go_asm.h"
#include "textflag.h"

#define BLOCK   R8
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

#define FILL(pattern, to) MOVL $pattern, AX; VMOVD AX, X0; VPBROADCASTD X0, to

// func alignCellsAVX2(block *cellBlock, rest *int32, text *byte, cells *Span, n int, mark byte) (left int)
TEXT ·alignCellsAVX2(SB), NOSPLIT, $0-56
	MOVQ         block+0(FP), BLOCK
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

	// Line up the digits.
	SHLL    $4, WHOLE
	ADDL    LENGTH, WHOLE
	SHLL    $4, WHOLE
	LEAQ    ·alignments(SB), AX
	VPSHUFB (AX)(WHOLE*1), X0, X0
	LEAQ    (I)(I*1), AX
	VMOVDQU X0, cellBlock_digits(BLOCK)(AX*8)

	// The divisor is 10^places, with the sign.
	LEAQ    ·powersOfTen(SB), AX
	SHLQ    $63, SIGN
	ORQ     (AX)(LENGTH*8), SIGN
	MOVQ    $0x7ff8000000000001, AX
	TESTL   WRONG, WRONG
	CMOVQNE AX, SIGN
	MOVQ    SIGN, cellBlock_numbers(BLOCK)(I*8)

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

#define TENS     Y4
#define HUNDREDS Y5
#define MYRIADS  Y6
#define ORDER    Y7
#define HIGH     Y8

// func divideCellsAVX2(block *cellBlock, n int)
TEXT ·divideCellsAVX2(SB), NOSPLIT, $0-16
	MOVQ         block+0(FP), BLOCK
	LEAQ         cellBlock_digits(BLOCK), AT
	XORL         I, I
	FILL(0x010a010a, TENS)
	FILL(0x00010064, HUNDREDS)
	FILL(0x00012710, MYRIADS)
	MOVQ         $0x0703050106020400, AX
	VMOVQ        AX, X0
	VPMOVZXBD    X0, ORDER
	MOVQ         $0x4197d78400000000, AX // 1e8
	VMOVQ        AX, X0
	VBROADCASTSD X0, HIGH

four:
	// Join the digits in twos, fours and eights. The cells come out as 0, 2, 1, 3, and ORDER puts their high halves first.
	VMOVDQU    (AT), Y0
	VMOVDQU    32(AT), Y1
	VPMADDUBSW TENS, Y0, Y0
	VPMADDUBSW TENS, Y1, Y1
	VPMADDWD   HUNDREDS, Y0, Y0
	VPMADDWD   HUNDREDS, Y1, Y1
	VPACKUSDW  Y1, Y0, Y0
	VPMADDWD   MYRIADS, Y0, Y0
	VPERMD     Y0, ORDER, Y0

	// (high*1e8 + low) / divisor rounds once.
	VEXTRACTI128 $1, Y0, X1
	VCVTDQ2PD    X0, Y0
	VCVTDQ2PD    X1, Y1
	VMULPD       HIGH, Y0, Y0
	VADDPD       Y1, Y0, Y0
	VDIVPD       cellBlock_numbers(BLOCK)(I*8), Y0, Y0
	VMOVUPD      Y0, cellBlock_numbers(BLOCK)(I*8)

	ADDQ $64, AT
	ADDQ $4, I
	CMPQ I, n+8(FP)
	JLT  four

	VZEROUPPER
	RET
