package simd

import "golang.org/x/sys/cpu"

var (
	uint8AVX2 = WholeRoutines{
		dotsAVX2U8, addRowsAVX2U8, inSinglesU8, toSinglesU8, throughSinglesU8, toDoublesU8, contractU8, stepAVX2U8, quadraticStepAVX2U8,
	}
	int16AVX2 = WholeRoutines{
		dotsAVX2I16, addRowsAVX2I16, inSinglesI16, toSinglesI16, throughSinglesI16, toDoublesI16, contractI16,
		stepAVX2I16, quadraticStepAVX2I16,
	}
	runsF32 = Runs{
		sparseDotsF32, sparseAddsF32, squareDotsF32, squareAddsF32,
		sparseQuadraticStepsF32, gatherSinglesF32, scatterSinglesF32,
	}
	runsF64 = Runs{
		sparseDotsF64, sparseAddsF64, squareDotsF64, squareAddsF64,
		sparseQuadraticStepsF64, gatherSinglesF64, scatterSinglesF64,
	}
	onesAVX2 = Routines{
		SparseStep: sparseStepOnes, GatherGroup: gatherGroupOnes, ScatterGroup: scatterGroupOnes,
		SparseDot: sparseDotOnes, SparseAdd: sparseAddOnes,
		Runs: Runs{
			sparseDotsOnes, sparseAddsOnes, sparseDotsOnes, sparseAddsOnes,
			sparseQuadraticStepsOnes, gatherSinglesOnes, scatterSinglesOnes,
		},
	}
	shortOnesAVX2 = Routines{
		SparseStep: sparseStepShortOnes, GatherGroup: gatherGroupShortOnes, ScatterGroup: scatterGroupShortOnes,
		SparseDot: sparseDotShortOnes, SparseAdd: sparseAddShortOnes,
		Runs: Runs{
			sparseDotsShortOnes, sparseAddsShortOnes, sparseDotsShortOnes, sparseAddsShortOnes,
			sparseQuadraticStepsShortOnes, gatherSinglesShortOnes, scatterSinglesShortOnes,
		},
	}
	countsAVX2 = Routines{
		SparseStep: sparseStepCounts, GatherGroup: gatherGroupCounts, ScatterGroup: scatterGroupCounts,
		SparseDot: sparseDotCounts, SparseAdd: sparseAddCounts,
		Runs: Runs{
			sparseDotsCounts, sparseAddsCounts, squareDotsCounts, squareAddsCounts,
			sparseQuadraticStepsCounts, gatherSinglesCounts, scatterSinglesCounts,
		},
	}
)

// withoutStep is for AVX-512, whose step on floats adds in another order.
func withoutStep(r WholeRoutines) WholeRoutines {
	r.Step = nil
	return r
}

func detectAVX2() *Set {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return nil
	}
	return &Set{
		F32: Routines{
			stepAVX2F32, sparseStepF32, gatherGroupF32, scatterGroupF32,
			dotsAVX2F32, addRowsAVX2F32, sparseDotF32, sparseAddF32, quadraticStepAVX2F32, runsF32,
		},
		F64: Routines{
			stepAVX2F64, sparseStepF64, gatherGroupF64, scatterGroupF64,
			dotsAVX2F64, addRowsAVX2F64, sparseDotF64, sparseAddF64, quadraticStepAVX2F64, runsF64,
		},
		Uint8: uint8AVX2, Int16: int16AVX2,
		Ones: onesAVX2, ShortOnes: shortOnesAVX2, Counts: countsAVX2,
		Elementwise: Elementwise{
			columnDotsAVX2F32, addColumnsAVX2F32, maximaAVX2, exponentialsAVX2, logisticAVX2, unitLogisticAVX2, addProductsAVX2,
			scaleDifferencesAVX2, widenAVX2, narrowAVX2, countZerosAVX2,
			magnitudeRangeAVX2, addMomentsAVX2, scatterMomentsAVX2,
		},
	}
}

func detectAVX512() *Set {
	if AVX2 == nil || !cpu.X86.HasAVX512F || !cpu.X86.HasAVX512DQ || !cpu.X86.HasAVX512VL {
		return nil
	}
	return &Set{
		F32: Routines{
			stepAVX512F32, sparseStepF32, gatherGroupF32, scatterGroupF32,
			dotsAVX512F32, addRowsAVX512F32, sparseDotF32, sparseAddF32, quadraticStepAVX512F32, runsF32,
		},
		F64: Routines{
			stepAVX512F64, sparseStepF64, gatherGroupF64, scatterGroupF64,
			dotsAVX512F64, addRowsAVX512F64, sparseDotF64, sparseAddF64, quadraticStepAVX512F64, runsF64,
		},
		Uint8: withoutStep(uint8AVX2), Int16: withoutStep(int16AVX2),
		Ones: onesAVX2, ShortOnes: shortOnesAVX2, Counts: countsAVX2,
		Elementwise: Elementwise{
			columnDotsAVX512F32, addColumnsAVX512F32, maximaAVX512, exponentialsAVX512, logisticAVX512, unitLogisticAVX512, addProductsAVX512,
			scaleDifferencesAVX512, widenAVX512, narrowAVX512, countZerosAVX2,
			magnitudeRangeAVX2, addMomentsAVX2, scatterMomentsAVX2,
		},
	}
}
