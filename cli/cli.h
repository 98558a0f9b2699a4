#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace stepcast::cli {

/// The whole program. `arguments` leave out its name. Returns the exit status: 0 for an answer,
/// 2 for bad input, 1 for any other failure.
int run_cli(const std::vector<std::string>& arguments, std::ostream& out, std::ostream& err);

}  // namespace stepcast::cli
