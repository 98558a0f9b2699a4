# The gb200-nvl72's rack, with the GB300 and faster NICs (mlcommons/training_results_v5.1, theia_ngpu512).
base: gb200-nvl72
name: gb300-nvl72
device: gb300
scale_out: {bandwidth: 800 Gb/s}
