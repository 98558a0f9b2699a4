# A trn2.48xlarge (aws-neuron/aws-neuron-sdk, trn2-arch.rst, CC BY-SA 4.0): 4 x 4 chips, and 3,200 Gb/s of EFA.
# A chip's 1,024 GB/s are taken as both directions together.
base: trn1
name: trn2
device: trn2
scale_up: {size: 16, bandwidth: 512 GB/s}
scale_out: {bandwidth: 200 Gb/s}
