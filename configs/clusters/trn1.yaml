# A trn1.32xlarge (aws-neuron/aws-neuron-sdk, trn1-arch.rst, CC BY-SA 4.0): 16 chips of two cores, and 800 Gb/s of EFA.
# A chip's 384 GB/s are taken as both directions together. A ring passes through both its cores, so each core
# sees the whole chip's rate. The latencies are assumed.
name: trn1
device: trn1
software: neuronx
scale_up: {topology: torus, dimensions: 2, size: 32, bandwidth: 192 GB/s, latency: 1 us}
scale_out: {topology: switch, bandwidth: 25 Gb/s, latency: 15 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
scale_up.efficiency: 0.889
scale_out.efficiency: 0.885
