package step

import (
	"unsafe"

	"localsgd/internal/sys/pages"
	"localsgd/kernels/matrix"
	"localsgd/kernels/rows"
	"localsgd/kernels/simd"
)

func infoAddress(row *rows.Info) *byte { return (*byte)(unsafe.Pointer(row)) }

// rowWork is the arithmetic between visited rows and vectors in the layout of package matrix.
// Its products and factors hold a number for each output of each visit.
type rowWork struct {
	m      *matrix.Matrix
	shard  *rows.Shard
	group  []float64
	block  simd.Block
	reader rows.Reader
}

func newRowWork(shard *rows.Shard, config Config) rowWork {
	m := matrix.New(shard.Layout(), config.Loss.Outputs(), config.Tier)
	return rowWork{m: m, shard: shard, group: pages.Make[float64](m.FeatureStep)}
}

// eachWeight visits the weights' places in a model and in a vector.
func (t *rowWork) eachWeight(visit func(inModel, inVector int)) (weights int) {
	for feature := range t.m.Features {
		for output := range t.m.Outputs {
			visit(weights, t.m.Index(feature, output))
			weights++
		}
	}
	return weights
}

// prefetch comes before the first n visits are read. It asks for the rows that
// come a little later, and for the addresses of later ones still.
func (t *rowWork) prefetch(visits []Visit, n int) {
	for i := 0; i < n && t.shard.Spilled != nil; i++ {
		t.shard.Reach(int(visits[i].Row))
	}
	const ahead = 4
	for i := 0; i < n && i+2*ahead < len(visits); i++ {
		t.shard.Prefetch(&t.shard.Info[visits[i+ahead].Row])
		simd.Prefetch(infoAddress(&t.shard.Info[visits[i+2*ahead].Row]), 1)
	}
}

// multiply writes the rows' products with a vector.
func (t *rowWork) multiply(products []float64, visits []Visit, vector []float64) {
	m := t.m
	if m.Sparse {
		for i, visit := range visits {
			t.multiplySparse(products[i*m.Outputs:], &t.shard.Info[visit.Row], vector)
		}
		return
	}
	t.eachBlock(visits, func(first, rows, output, values int) {
		m.Routines.Dots(&vector[output*m.OutputStep], values, &t.block)
		for i := range rows {
			products[(first+i)*m.Outputs+output] = t.block.Dots[i]
		}
	})
}

func (t *rowWork) multiplySparse(products []float64, row *rows.Info, vector []float64) {
	m, x := t.m, t.shard.Address(row)
	if m.Outputs == 1 {
		products[0] = m.Routines.SparseDot(&vector[0], x, int(row.Items), x, 0, x, 0)
		return
	}
	m.OverGroups(m.Routines.GatherGroup, t.shard, row, vector, m.FeatureStep, t.group)
	copy(products, t.group[:m.Outputs])
}

// addRows adds to a vector each row times its factors.
func (t *rowWork) addRows(vector []float64, visits []Visit, factors []float64) {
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
func (t *rowWork) eachBlock(visits []Visit, visit func(first, rows, output, values int)) {
	block := &t.block
	for first := 0; first < len(visits); first += simd.BlockRows {
		for i := range block.Next {
			block.Next[i] = t.shard.Address(&t.shard.Info[visits[min(first+i, len(visits)-1)].Row])
		}
		block.Later = block.Next
		t.reader.Expand(block, t.shard)
		block.Now = block.Next
		for output := range t.m.Outputs {
			visit(first, min(simd.BlockRows, len(visits)-first), output, int(t.shard.Info[0].Items))
		}
	}
	t.reader.Release()
}
