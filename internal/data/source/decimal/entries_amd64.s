#include "textflag.h"

#define BLANK   SI  // the blank before the entry; positions count from the byte after it
#define INDEX   DI
#define VALUES  R8
#define COUNT   R9
#define END     R10 // position of the blank after the entry
#define OTHERS  R11 // a bit for each byte of the entry that is no digit, and is yet to be explained
#define COLON   R12
#define SIGN    R13 // 1 for a minus
#define START   BX  // position of the value's first digit
#define WHOLE   CX  // digits before the point
#define PLACES  DX  // digits after it

#define SPACES    Y15
#define ZEROS     Y14
#define NINES     Y13
#define TENS      X12
#define HUNDREDS  X11
#define MYRIADS   X10

#define FILL(pattern, x, y) MOVL $pattern, AX; VMOVD AX, x; VPBROADCASTD x, y

// func shortEntriesAVX2(text *byte, index *uint32, values *float64, room int) (entries, bytes int)
TEXT ·shortEntriesAVX2(SB), NOSPLIT, $0-48
	MOVQ text+0(FP), BLANK
	MOVQ index+8(FP), INDEX
	MOVQ values+16(FP), VALUES
	XORL COUNT, COUNT
	FILL(0x20202020, X15, SPACES)
	FILL(0x30303030, X14, ZEROS)
	FILL(0x09090909, X13, NINES)
	FILL(0x010a010a, TENS, TENS)
	FILL(0x00010064, HUNDREDS, HUNDREDS)
	FILL(0x00012710, MYRIADS, MYRIADS)

entry:
	CMPB (BLANK), $' '
	JEQ  classify
	CMPB (BLANK), $'\t'
	JNE  done

classify:
	VMOVDQU   1(BLANK), Y0
	VPMINUB   SPACES, Y0, Y1
	VPCMPEQB  Y0, Y1, Y1
	VPMOVMSKB Y1, END
	TZCNTL    END, END
	VPSUBB    ZEROS, Y0, Y0
	VPMINUB   NINES, Y0, Y1
	VPCMPEQB  Y0, Y1, Y1
	VPMOVMSKB Y1, OTHERS
	NOTL      OTHERS
	BZHIL     END, OTHERS, OTHERS

	// 1 to 8 digits, then a colon.
	TZCNTL OTHERS, COLON
	LEAL   -1(COLON), AX
	CMPL   AX, $8
	JCC    done
	CMPB   1(BLANK)(COLON*1), $':'
	JNE    done
	BLSRL  OTHERS, OTHERS

	// Perhaps a minus.
	XORL  SIGN, SIGN
	CMPB  2(BLANK)(COLON*1), $'-'
	SETEQ SIGN
	LEAL  1(COLON)(SIGN*1), START
	MOVL  OTHERS, AX
	SUBL  SIGN, AX
	ANDL  AX, OTHERS

	// Perhaps a point, and nothing else. Without one, it is taken to lie at END.
	BLSRL   OTHERS, AX
	JNE     done
	MOVL    OTHERS, WHOLE
	BTSQ    END, WHOLE
	TZCNTQ  WHOLE, WHOLE
	MOVBLZX 1(BLANK)(WHOLE*1), AX
	XORL    $'.', AX
	LEAL    -1(END), PLACES
	SUBL    WHOLE, PLACES
	TESTL   OTHERS, OTHERS
	CMOVLEQ OTHERS, AX
	CMOVLEQ OTHERS, PLACES
	TESTL   AX, AX
	JNE     done
	SUBL    START, WHOLE

	// 1 to 15 digits, then a space, tab, CR or LF.
	LEAL    -1(WHOLE)(PLACES*1), AX
	CMPL    AX, $15
	JCC     done
	MOVBLZX 1(BLANK)(END*1), AX
	MOVQ    $(1<<32|1<<13|1<<10|1<<9), OTHERS
	BTQ     AX, OTHERS
	JCC     done

	// Line up both numbers' digits, and join them in twos, fours and eights.
	LEAQ       ·alignments(SB), AX
	SHLL       $8, COLON
	VPSHUFB    (AX)(COLON*1), X0, X0
	SHLL       $4, WHOLE
	ADDL       PLACES, WHOLE
	SHLL       $4, WHOLE
	VMOVDQU    1(BLANK)(START*1), X1
	VPSUBB     X14, X1, X1
	VPSHUFB    (AX)(WHOLE*1), X1, X1
	VPMADDUBSW TENS, X0, X0
	VPMADDUBSW TENS, X1, X1
	VPMADDWD   HUNDREDS, X0, X0
	VPMADDWD   HUNDREDS, X1, X1
	VPACKUSDW  X0, X1, X1
	VPMADDWD   MYRIADS, X1, X1
	VPEXTRD    $3, X1, (INDEX)(COUNT*4)

	// value = sign * (high*1e8 + low) / 10^places, which rounds once.
	VMOVQ      X1, AX
	MOVL       AX, WHOLE
	SHRQ       $32, AX
	IMUL3Q     $100000000, WHOLE, WHOLE
	ADDQ       WHOLE, AX
	VCVTSI2SDQ AX, X1, X1
	LEAQ       ·powersOfTen(SB), AX
	VDIVSD     (AX)(PLACES*8), X1, X1
	VMOVQ      X1, AX
	SHLQ       $63, SIGN
	ORQ        SIGN, AX
	MOVQ       AX, (VALUES)(COUNT*8)

	LEAQ 1(BLANK)(END*1), BLANK
	INCQ COUNT
	CMPQ COUNT, room+24(FP)
	JLT  entry

done:
	VZEROUPPER
	MOVQ COUNT, entries+32(FP)
	SUBQ text+0(FP), BLANK
	MOVQ BLANK, bytes+40(FP)
	RET
