# LUMI's node (Lumi-supercomputer/lumi-userguide, lumig.md): four modules of two dies, each module with one NIC.
# The dies' irregular links of 50 to 200 GB/s are taken as a switch at the rate of the three rings that they hold.
name: mi250x
device: mi250x
software: megatron-rocm
scale_up: {topology: switch, size: 8, bandwidth: 150 GB/s, latency: 1 us}
scale_out: {topology: switch, bandwidth: 100 Gb/s, latency: 5 us}

# Fitted by `stepcast calibrate --presets`, which rewrites all below. See docs/how-it-works/costs.md.
scale_up.efficiency: 0.772
scale_out.efficiency: 0.663
