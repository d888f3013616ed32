package solver

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Link is what joins the hosts of a modelled cluster. The zero value costs no time.
type Link struct {
	// Latency is one way, and Bandwidth in bytes a second, in each direction at once.
	Latency   time.Duration
	Bandwidth float64
}

var bandwidthSyntax = regexp.MustCompile(`^(.+?) *([kmgt]?)bit(?:/s)?$`)

// ParseLink reads none, or LATENCY,BANDWIDTH as in 50us,10gbit.
func ParseLink(text string) (Link, error) {
	if text == "none" {
		return Link{}, nil
	}
	first, second, _ := strings.Cut(text, ",")
	latency, err := time.ParseDuration(strings.ReplaceAll(first, " ", ""))
	if parts := bandwidthSyntax.FindStringSubmatch(strings.TrimSpace(second)); parts != nil && err == nil && latency >= 0 &&
		latency <= time.Hour {
		bits, err := strconv.ParseFloat(parts[1], 64)
		bits *= map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}[parts[2]]
		if err == nil && bits >= 1 && bits <= 1e18 {
			return Link{latency, bits / 8}, nil
		}
	}
	return Link{}, errors.New(
		"use LATENCY,BANDWIDTH as in 50us,10gbit, with a latency of up to 1h and a bandwidth in kbit, mbit, gbit or tbit; or none")
}

// String is in the syntax of [ParseLink].
func (l Link) String() string {
	if l == (Link{}) {
		return "none"
	}
	bits, unit := 8*l.Bandwidth, ""
	for _, larger := range []string{"k", "m", "g", "t"} {
		if bits >= 1000 {
			bits, unit = bits/1000, larger
		}
	}
	return strings.Replace(l.Latency.String(), "µ", "u", 1) + "," + strconv.FormatFloat(bits, 'g', 12, 64) + unit + "bit"
}

// Message is what each worker hands over for one collective call.
type Message struct {
	Bytes float64
	// Gathered says that the messages cannot be added on the way, so that each worker gets all of them.
	Gathered bool
	// Pairwise says that the bytes are divided among the other workers, a message to each.
	Pairwise bool
}

// BytesOf adds up the sizes of some messages.
func BytesOf(messages []Message) (bytes float64) {
	for _, m := range messages {
		bytes += m.Bytes
	}
	return bytes
}

// seconds is the time of a call among some hosts, by the costs that Thakur, Rabenseifner and
// Gropp (2005) give: for a sum, the better of recursive doubling and of a reduce-scatter with an allgather.
func (l Link) seconds(m Message, hosts int) float64 {
	if l == (Link{}) {
		return 0
	}
	p := float64(hosts)
	steps, latency, transfer := math.Ceil(math.Log2(p)), l.Latency.Seconds(), m.Bytes/l.Bandwidth
	if m.Pairwise {
		return (p-1)*latency + transfer
	}
	if m.Gathered {
		return steps*latency + (p-1)*transfer
	}
	return min(steps*(latency+transfer), 2*steps*latency+2*(p-1)/p*transfer)
}
