# The gaudi2's node, with ports of 200 Gb/s: stas00/ml-engineering, network (CC BY-SA 4.0).
base: gaudi2
name: gaudi3
device: gaudi3
scale_up: {bandwidth: 525 GB/s}
scale_out: {bandwidth: 600 Gb/s}
