# GLM-5 on 1,024 GB200s.
model: glm-5
cluster: {base: gb200-nvl72, devices: 1024}
training: {seq_len: 4096, global_batch: 4096}
parallel: {pp: 16, ep: 64}
