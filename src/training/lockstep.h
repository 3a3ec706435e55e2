#pragma once

#include "runtime/all_reducer.h"
#include "runtime/streams.h"

namespace sed {

/// Runs the forward passes `teacher` and `student` in lockstep, fusing each pair of their all-reduces into one call of
/// `all_reduce`. Both must call the reducer that they receive equally often. `teacher` runs with autograd disabled and,
/// on a GPU, on `teacher_stream`.
void run_in_lockstep(const AllReducer& all_reduce, at::Device device, StreamRole teacher_stream,
                     const std::function<void(const AllReducer&)>& teacher,
                     const std::function<void(const AllReducer&)>& student);

}  // namespace sed
