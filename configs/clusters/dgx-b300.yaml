# The dgx-b200's node, with the B300 and faster NICs (mlcommons/training_results_v5.1, nebius_b300_n1.json).
base: dgx-b200
name: dgx-b300
device: b300
scale_out: {bandwidth: 800 Gb/s}
