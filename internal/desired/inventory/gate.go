package inventory

// state is what the inventory says about a feature.
type state int

const (
	// unset leaves the feature as the cluster has it.
	unset state = iota
	on
	// off removes the feature's settings.
	off
	// moot is for rows that do not apply to this cluster.
	moot
)

// gate is a condition for rows.
type gate struct {
	variable string
	// when words the condition.
	when  string
	state func(*builder) state
	// anchor is there whenever the feature is on. Without one, off removes nothing.
	anchor *place
}

func (b *builder) stateOf(name string) state {
	switch {
	case b.isOn(name):
		return on
	case b.isOff(name):
		return off
	}
	return unset
}

func switchedBy(name string, anchor place) *gate {
	return &gate{variable: name, when: name, anchor: &anchor, state: func(b *builder) state { return b.stateOf(name) }}
}

// unless switches a feature off while another that replaces it is on.
func (g *gate) unless(other string) *gate {
	return g.and("not "+other, func(b *builder) bool { return !b.isOn(other) })
}

func (g *gate) and(when string, holds func(*builder) bool) *gate {
	return &gate{variable: g.variable, when: g.when + " and " + when, anchor: g.anchor, state: func(b *builder) state {
		if own := g.state(b); own != on || holds(b) {
			return own
		}
		return off
	}}
}

// onlyIf is a condition that is no feature of its own.
func onlyIf(when string, holds func(*builder) bool) *gate {
	return &gate{when: when, state: func(b *builder) state {
		if holds(b) {
			return on
		}
		return moot
	}}
}

func (g *gate) over(rows ...row) []row {
	for i := range rows {
		rows[i].gate = g
	}
	return rows
}

// whereWritten is for a setting that only some releases of Kubespray write.
func whereWritten(r row) row {
	return onlyIf("a cluster that has the setting", func(b *builder) bool { return b.present(r.places[0]) != nil }).over(r)[0]
}
