// One operation, with its options, on one route.
#pragma once

#include "host/bind_job.hpp"
#include "host/crew.hpp"

namespace lacli::host {

class Runner : public Crew {
 public:
  Runner(const CpuFrame& frame, nb::dict options, char dtype)
      : driver_(frame.driver), job_(make_job(frame.description, options, dtype)) {}

  bool wide = false, in_place = false;

  nb::tuple run(nb::list inputs, nb::list outputs, nb::handle info, nb::handle recalled,
                nb::handle saved) {
    Job job = job_;
    bind_arrays<HostArray>(job, inputs, outputs, info, recalled, saved);
    return as_tuple(share_out(job, threads));
  }

 protected:
  Tally share_out(const Job& job, int among) {
    const auto some = [&](std::int64_t begin, std::int64_t end, Worker& worker) {
      compute(job, begin, end, worker);
    };
    return spread(job.count, some, among).tally;
  }

  void compute(const Job& job, std::int64_t begin, std::int64_t end, Worker& worker) const {
    worker.wide = wide, worker.in_place = in_place;
    driver_(job, begin, end, worker);
  }

  Driver driver_;
  Job job_;
};

}  // namespace lacli::host
