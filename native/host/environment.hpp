// Notices changes of environment variables. Two look-ups in os.environ take as long as the
// factorization of a small matrix.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

namespace lacli::host {

class EnvironmentWatch {
 public:
  explicit EnvironmentWatch(const std::vector<std::string>& names)
      : names_(names), values_(names.size()) {}

  // Grows whenever a value differs from that at the last call. Unset is the same as empty.
  std::int64_t version() {
    for (std::size_t k = 0; k < names_.size(); ++k) {
      const char* const found = std::getenv(names_[k].c_str());
      const char* const value = found ? found : "";
      if (values_[k] != value) values_[k] = value, ++version_;
    }
    return version_;
  }

 private:
  std::vector<std::string> names_, values_;
  std::int64_t version_ = 0;
};

}  // namespace lacli::host
