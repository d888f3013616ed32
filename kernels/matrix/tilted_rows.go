package matrix

import (
	"unsafe"

	"localsgd/kernels"
	"localsgd/kernels/simd"
)

func infoAddress(row *simd.RowInfo) *byte { return (*byte)(unsafe.Pointer(row)) }

// multiply sets withV and withH for some rows. With gram, they are one block of dense
// rows, whose products with each other are left in it.
func (t *Tilted) multiply(visits []kernels.Visit, gram bool) {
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
		at := output * m.outputStep
		m.routines.Dots(&t.h[at], values, block)
		for i := range rows {
			t.withH[(first+i)*m.Outputs+output] = block.Dots[i]
		}
		if gram {
			block.OnV, block.OnU = [simd.BlockRows]float64{}, [simd.BlockRows]float64{}
			m.routines.Step(&t.v[at], &t.u[at], values, block)
		} else {
			m.routines.Dots(&t.v[at], values, block)
		}
		for i := range rows {
			t.withV[(first+i)*m.Outputs+output] = block.Dots[i]
		}
	})
}

func (t *Tilted) multiplySparse(products []float64, row *simd.RowInfo, vector []float64) {
	m, x := t.m, t.shard.address(row)
	if m.Outputs == 1 {
		products[0] = m.routines.SparseDot(&vector[0], x, int(row.Items), x, 0, x, 0)
		return
	}
	m.overGroups(m.routines.GatherGroup, t.shard, row, vector, m.featureStep, t.group)
	copy(products, t.group[:m.Outputs])
}

// addRows adds to a vector each row times its factors.
func (t *Tilted) addRows(vector []float64, visits []kernels.Visit, factors []float64) {
	m := t.m
	if !m.Sparse {
		t.eachBlock(visits, func(first, rows, output, values int) {
			t.block.OnV = [simd.BlockRows]float64{}
			for i := range rows {
				t.block.OnV[i] = factors[(first+i)*m.Outputs+output]
			}
			m.routines.AddRows(&vector[output*m.outputStep], values, &t.block)
		})
		return
	}
	for i, visit := range visits {
		row := &t.shard.Info[visit.Row]
		if x := t.shard.address(row); m.Outputs == 1 {
			m.routines.SparseAdd(&vector[0], x, int(row.Items), x, 0, x, 0, factors[i])
			continue
		}
		clear(t.group[copy(t.group, factors[i*m.Outputs:][:m.Outputs]):])
		m.overGroups(m.routines.ScatterGroup, t.shard, row, vector, m.featureStep, t.group)
	}
}

// eachBlock points the block at four dense rows at a time, and visits each output. At the end the last row repeats.
func (t *Tilted) eachBlock(visits []kernels.Visit, visit func(first, rows, output, values int)) {
	block := &t.block
	for first := 0; first < len(visits); first += simd.BlockRows {
		for i := range block.Now {
			block.Now[i] = t.shard.address(&t.shard.Info[visits[min(first+i, len(visits)-1)].Row])
		}
		block.Next, block.Later = block.Now, block.Now
		for output := range t.m.Outputs {
			visit(first, min(simd.BlockRows, len(visits)-first), output, int(t.shard.Info[0].Items))
		}
	}
}
