package main

import (
	"bytes"
	"fmt"
	"time"

	"github.com/kuberefit/kuberefit/tests/lab"
)

// The picture's measures, in pixels.
const (
	pictureWidth = 900
	leftMargin   = 70
	rightMargin  = 20
	laneHeight   = 14
	headerHeight = 34
	panelHeight  = 26 + 6*laneHeight + 14
)

const (
	idleColour     = "#e4e7eb"
	downColour     = "#e69f00"
	startColour    = "#1f2933"
	evictionColour = "#0072b2"
	failureColour  = "#d1232a"
)

type picture struct {
	bytes.Buffer
	// span is the time that the width stands for.
	span time.Duration
}

// timeline draws each run with a lane per node and one for the client, all on one scale.
func timeline(runs []result) []byte {
	p := picture{span: time.Minute}
	for _, r := range runs {
		p.span = max(p.span, r.took())
	}
	height := headerHeight + len(runs)*panelHeight + 20
	fmt.Fprintf(&p, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="11">`+"\n", pictureWidth, height)
	p.box(0, 0, pictureWidth, height, "#fff")
	for i, entry := range [][2]string{{downColour, "API server unavailable"}, {startColour, "process start"}, {evictionColour, "eviction"}, {failureColour, "failed request"}} {
		p.box(float64(leftMargin+160*i), 10, 10, 10, entry[0])
		p.text(float64(leftMargin+160*i+15), 19, entry[1])
	}
	for i, r := range runs {
		p.panel(r, headerHeight+i*panelHeight)
	}
	for at := time.Duration(0); at <= p.span; at += time.Minute {
		p.box(p.x(at), height-24, 1, 5, startColour)
		p.text(p.x(at)-3, height-6, fmt.Sprint(at.Minutes()))
	}
	p.text(8, height-6, "minutes")
	p.WriteString("</svg>\n")
	return p.Bytes()
}

func (p *picture) panel(r result, top int) {
	p.text(leftMargin, top+16, fmt.Sprintf("%s: %.0f s, %d of %d requests failed", r.Tool, r.took().Seconds(), len(r.Traffic.Failures), r.Traffic.Requests))
	lanes := map[string]int{}
	mark := func(lane string, from, until time.Time, colour string) {
		x := p.x(from.Sub(r.Began))
		p.box(x, lanes[lane], max(1, p.x(until.Sub(r.Began))-x), laneHeight-3, colour)
	}
	const client = "client"
	for i, node := range append(lab.DefaultSpec().Nodes(), lab.Node{Name: client}) {
		lanes[node.Name] = top + 26 + i*laneHeight
		p.text(8, lanes[node.Name]+9, node.Name)
		mark(node.Name, r.Began, r.Ended, idleColour)
		for _, absence := range r.Seen.Absences(node.Name) {
			mark(node.Name, absence.From, absence.Until, downColour)
		}
	}
	for _, start := range r.Seen.Started {
		mark(start.Node, start.At, start.At, startColour)
	}
	for _, eviction := range r.Seen.Evictions {
		mark(eviction.Node, eviction.At, eviction.At.Add(p.span/400), evictionColour)
	}
	// Failures that share a pixel are drawn once.
	drawn := map[int]bool{}
	for _, failure := range r.Traffic.Failures {
		if x := int(p.x(failure.At.Sub(r.Began))); !drawn[x] {
			drawn[x] = true
			p.box(float64(x), lanes[client], 1, laneHeight-3, failureColour)
		}
	}
}

func (p *picture) x(at time.Duration) float64 {
	return leftMargin + (pictureWidth-leftMargin-rightMargin)*at.Seconds()/p.span.Seconds()
}

func (p *picture) box(x float64, y int, width float64, height int, colour string) {
	fmt.Fprintf(p, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`, x, y, width, height, colour)
}

func (p *picture) text(x float64, y int, text string) {
	fmt.Fprintf(p, `<text x="%.1f" y="%d" fill="%s">%s</text>`+"\n", x, y, startColour, text)
}
