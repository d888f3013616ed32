package step

import (
	"unsafe"

	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

func infoAddress(row *rows.Info) *byte { return (*byte)(unsafe.Pointer(row)) }

// multiply sets withV and withH for some rows. With gram, they are one block of dense
// rows, whose products with each other are left in it.
func (t *CorrectedStepper) multiply(visits []Visit, gram bool) {
	m, block := t.m, &t.block
	if m.Sparse {
		for i, visit := range visits {
			row := &t.shard.Info[visit.Row]
			t.multiplySparse(t.withV[i*m.Outputs:], row, t.v)
			t.multiplySparse(t.withH[i*m.Outputs:], row, t.h)
		}
		return
	}
	t.eachBlock(visits, func(first, rows, output, values int) {
		at := output * m.OutputStep
		m.Routines.Dots(&t.h[at], values, block)
		for i := range rows {
			t.withH[(first+i)*m.Outputs+output] = block.Dots[i]
		}
		if gram {
			block.OnV, block.OnU = [simd.BlockRows]float64{}, [simd.BlockRows]float64{}
			m.Routines.Step(&t.v[at], &t.u[at], values, block)
		} else {
			m.Routines.Dots(&t.v[at], values, block)
		}
		for i := range rows {
			t.withV[(first+i)*m.Outputs+output] = block.Dots[i]
		}
	})
}

func (t *CorrectedStepper) multiplySparse(products []float64, row *rows.Info, vector []float64) {
	m, x := t.m, t.shard.Address(row)
	if m.Outputs == 1 {
		products[0] = m.Routines.SparseDot(&vector[0], x, int(row.Items), x, 0, x, 0)
		return
	}
	m.OverGroups(m.Routines.GatherGroup, t.shard, row, vector, m.FeatureStep, t.group)
	copy(products, t.group[:m.Outputs])
}

// addRows adds to a vector each row times its factors.
func (t *CorrectedStepper) addRows(vector []float64, visits []Visit, factors []float64) {
	m := t.m
	if !m.Sparse {
		t.eachBlock(visits, func(first, rows, output, values int) {
			t.block.OnV = [simd.BlockRows]float64{}
			for i := range rows {
				t.block.OnV[i] = factors[(first+i)*m.Outputs+output]
			}
			m.Routines.AddRows(&vector[output*m.OutputStep], values, &t.block)
		})
		return
	}
	for i, visit := range visits {
		row := &t.shard.Info[visit.Row]
		if x := t.shard.Address(row); m.Outputs == 1 {
			m.Routines.SparseAdd(&vector[0], x, int(row.Items), x, 0, x, 0, factors[i])
			continue
		}
		clear(t.group[copy(t.group, factors[i*m.Outputs:][:m.Outputs]):])
		m.OverGroups(m.Routines.ScatterGroup, t.shard, row, vector, m.FeatureStep, t.group)
	}
}

// eachBlock points the block at four dense rows at a time, and visits each output. At the end the last row repeats.
func (t *CorrectedStepper) eachBlock(visits []Visit, visit func(first, rows, output, values int)) {
	block := &t.block
	for first := 0; first < len(visits); first += simd.BlockRows {
		for i := range block.Now {
			block.Now[i] = t.shard.Address(&t.shard.Info[visits[min(first+i, len(visits)-1)].Row])
		}
		block.Next, block.Later = block.Now, block.Now
		for output := range t.m.Outputs {
			visit(first, min(simd.BlockRows, len(visits)-first), output, int(t.shard.Info[0].Items))
		}
	}
}
