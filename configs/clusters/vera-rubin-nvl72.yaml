# Announced link rates: stas00/ml-engineering, network (CC BY-SA 4.0). One ConnectX-9 for each GPU is assumed.
base: gb200-nvl72
name: vera-rubin-nvl72
caveat: >-
  vera-rubin-nvl72 has announced figures only, and no published power. Its efficiencies are Blackwell's.
device: rubin
scale_up: {bandwidth: 1800 GB/s}
scale_out: {bandwidth: 1600 Gb/s}
