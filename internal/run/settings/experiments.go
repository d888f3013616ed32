package settings

import (
	"localsgd/internal/data/partition"
	"localsgd/internal/solver"
	"localsgd/internal/solver/sgd/federated/compress"
	"localsgd/internal/sys/fault"
)

// Scaffold is Local SGD with control variates, and takes all the settings of [SGD].
const Scaffold = "scaffold"

// partitionSyntax keeps the case of a column's name.
var partitionSyntax = Syntax{
	Kind: "word", Parse: partition.Parse,
	Choices: []string{"random", "round-robin", "contiguous", "shared", "dirichlet:ALPHA", "column:NAME"},
}

func parseLink(text string) (string, error) {
	link, err := solver.ParseLink(text)
	return link.String(), err
}

// unevenShards are an experiment, and so choose Local SGD unless a method is named.
func (v *Values) unevenShards() bool { return partition.Kind(v.Partition).Uneven() }

func parseCodec(text string) (string, error) {
	_, canonical, err := compress.Parse(text)
	return canonical, err
}

// checkExperiments refuses the experiments that do not go together.
func (v *Values) checkExperiments() error {
	const (
		scaffold, prox, participation  = "--method scaffold", "--prox", "--participation"
		overlap, compression, momentum = "--overlap", "--compress", "--momentum"
		nodeRounds, link, stragglers   = "--node-rounds", "--link", "--stragglers"
		theory, oneshot, minibatch     = "--schedule theory", "--schedule oneshot", "--schedule minibatch"
		maxSync, uneven                = "--max-sync", "an uneven --partition"
		serverStep, decay, fullBatch   = "--server-step", "--decay", "--batch all"
		synthetic                      = "--synthetic"
		deferred, accelerated          = "--method " + Minibatch, "--method " + AcceleratedMinibatch
		fedAc, proxSkip                = "--method " + FedAc, "--method " + ProxSkip
	)
	on := map[string]bool{
		"--method " + v.Method: true, prox: Number(v.Prox) > 0, participation: v.Participation < 1, overlap: v.Overlap,
		compression: v.Compress != "none", nodeRounds: v.NodeRounds > 1, link: v.Link != "none", stragglers: Number(v.Stragglers) > 0,
		maxSync: v.MaxSync > 0, uneven: v.unevenShards(), momentum: v.asksMomentum(), "--schedule " + string(v.Schedule): true,
		serverStep: v.ServerStep != 1, decay: v.Decay != "constant", fullBatch: v.FullBatch(), synthetic: v.Synthetic != "",
	}
	// These methods are taken as they were published.
	departures := []string{prox, participation, overlap, compression, nodeRounds, momentum, serverStep, decay}
	for _, rule := range []struct {
		one    string
		others []string
		reason string
	}{
		{
			theory, []string{scaffold, prox, participation, overlap, compression, nodeRounds, uneven, serverStep, fullBatch, deferred, accelerated},
			"the theorem is about plain Local SGD on shards that are alike",
		},
		{oneshot, []string{scaffold, overlap, compression, participation}, "that needs a next round, and there is none"},
		{overlap, []string{scaffold, prox, momentum, serverStep, participation},
			"that starts each round from the consensus, which would not have arrived"},
		{deferred, []string{prox, nodeRounds}, "its workers take no local steps"},
		{accelerated, departures, "its coefficients are those of the published method"},
		{fedAc, departures, "its coefficients are those of the published method"},
		{proxSkip, departures, "its corrections cancel only with the exact mean of equal steps"},
		{fullBatch, []string{synthetic}, "fresh samples never end"},
		{compression, []string{scaffold}, "the control variates cancel only with the exact mean"},
		{nodeRounds, []string{participation}, "a host may have no worker in a round"},
		{nodeRounds, []string{minibatch}, "a round of one step cannot be cut into parts"},
		{nodeRounds, []string{link, stragglers}, "the modelled cluster has one worker on each host"},
		{maxSync, []string{overlap, link, stragglers}, "it goes by the time that the real Allreduce takes"},
	} {
		for _, other := range rule.others {
			if on[rule.one] && on[other] {
				return fault.Input("%s does not go with %s: %s; leave out one", rule.one, other, rule.reason)
			}
		}
	}
	return nil
}
