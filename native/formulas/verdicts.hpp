// What has become of the items of a tile. Nearly always that is nothing, and costs nothing.
#pragma once

#include <algorithm>

#include "core/worker.hpp"

namespace lacli::formulas {

class Verdicts {
 public:
  static constexpr int most_items = 512;

  explicit Verdicts(int tile_items) : tile_items_(tile_items) {}

  void fail(int item, int order, int code) {
    Incident& incident = of(item);
    if (precedes(order, incident.failed_at)) incident.failed_at = order, incident.code = code;
  }
  void doubt(int item, int order) { note(of(item).doubted_at, order); }
  void contradict(int item, int order) { note(of(item).contradicted_at, order); }
  bool failed_before(int item, int order) const {
    return any_ && incidents_[item].code != 0 && incidents_[item].failed_at < order;
  }

  void report(Worker& worker, std::int64_t first, int count) {
    for (int item = 0; any_ && item < count; ++item) {
      Incident& incident = incidents_[item];
      if (incident.item >= 0) incident.item = first + item, worker.report(incident);
    }
    any_ = false;
  }

 private:
  static bool precedes(int order, int earlier) { return earlier < 0 || order < earlier; }
  static void note(std::int32_t& place, int order) {
    if (precedes(order, place)) place = order;
  }

  Incident& of(int item) {
    if (!any_) std::fill_n(incidents_, tile_items_, Incident{-1, 0, -1, -1, -1});
    any_ = true;
    incidents_[item].item = item;
    return incidents_[item];
  }

  int tile_items_;
  bool any_ = false;
  Incident incidents_[most_items];
};

}  // namespace lacli::formulas
