// To be deleted once its last users have moved to the functions of workload/ops/.
struct Projection {
  std::string name;
  Dims features;
};
void use_fp8(bool fp8) { fp8_ = fp8; }
bool fp8_ = false;
std::map<Tensor, Tensor> fp8_copies_;
Tensor linear(const std::string& name, Tensor x, const Dims& features, bool bias);
std::vector<Tensor> linears(Tensor x, const std::vector<Projection>& projections, bool bias);
Tensor add_gated_bias(const std::string& name, Tensor slots, Tensor slot_gates);
Tensor layer_norm(const std::string& name, Tensor x);
Tensor rms_norm(const std::string& name, Tensor x);
Tensor unfused_attention(Tensor q, Tensor k, Tensor v, bool drops, int window);
Tensor einsum(const std::string& name, Tensor a, Tensor b, const Dims& r);
Tensor add(const std::string& name, Tensor a, Tensor b);
Tensor multiply(const std::string& name, Tensor a, Tensor b);
Tensor gelu(Tensor x);
Tensor silu(Tensor x);
Tensor cast(Tensor x, NumberFormat t);
Tensor dropout(const std::string& name, Tensor x);
Tensor rope(Tensor x);
Tensor rename(Tensor x, Dim a, Dim b);
Tensor repeat(Tensor x, Dim a, Dim b);
Tensor take_from_whole(Tensor x, Dim a, Dim b);
Tensor embedding(const std::string& name, Tensor a, Tensor b);
Tensor concat(Tensor a, Tensor b, Dim j);
Tensor narrow(Tensor x, Dim p, int f);
Tensor reshape(Tensor x, const Dims& r);
Tensor route(Tensor x, int k);
Tensor dispatch(Tensor x, Tensor g, Dim a, Dim b, Dim c);
Tensor dispatch_gates(Tensor a, Tensor b);
Tensor combine(Tensor a, Tensor b);
Tensor flash_attention(Tensor q, Tensor k, Tensor v, bool d, int w);
void add_loss(Tensor a, Tensor b, double t, int s);
