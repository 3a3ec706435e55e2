#include "training/lockstep.h"

#include <ATen/core/grad_mode.h>

#include "base/fiber.h"
#include "runtime/dispatch_options.h"

namespace sed {
namespace {

void run_as_teacher(at::Device device, StreamRole teacher_stream, const std::function<void()>& function) {
  wait_stream(device, StreamRole::kMain, teacher_stream);
  const c10::StreamGuard stream_guard(get_stream(device, teacher_stream));
  const at::NoGradGuard no_grad;
  // The fiber shares the thread's options, and the teacher's own guard may end in the middle of the student's.
  const DispatchGuard dispatch_guard(get_dispatch_options());
  function();
}

/// Runs the teacher in a fiber that is suspended at each all-reduce until the student reaches the matching one.
class LockstepRunner {
 public:
  LockstepRunner(at::Device device, StreamRole teacher_stream, const std::function<void(const AllReducer&)>& teacher)
      : device_(device),
        teacher_stream_(teacher_stream),
        teacher_fiber_([&, this] { teacher([this](auto tensors) { yield_tensors(tensors); }); }, size_t{8} << 20) {
    resume_teacher();
  }

  void all_reduce_with_teacher(const AllReducer& all_reduce, at::TensorList student_tensors) {
    TORCH_INTERNAL_ASSERT(!teacher_fiber_.is_finished(), "the teacher makes fewer all-reduce calls than the student");
    wait_stream(device_, teacher_stream_, StreamRole::kMain);
    pending_tensors_.append_range(student_tensors);
    all_reduce(pending_tensors_);
    resume_teacher();
  }

  [[nodiscard]] bool is_teacher_finished() const { return teacher_fiber_.is_finished(); }

 private:
  void resume_teacher() {
    run_as_teacher(device_, teacher_stream_, [this] { teacher_fiber_.resume(); });
  }

  void yield_tensors(at::TensorList tensors) {
    pending_tensors_ = tensors.vec();
    teacher_fiber_.suspend();
  }

  at::Device device_;
  StreamRole teacher_stream_;
  Tensors pending_tensors_;
  Fiber teacher_fiber_;
};

}  // namespace

void run_in_lockstep(const AllReducer& all_reduce, at::Device device, StreamRole teacher_stream,
                     const std::function<void(const AllReducer&)>& teacher,
                     const std::function<void(const AllReducer&)>& student) {
  if (all_reduce) {
    const auto lockstep = std::make_shared<LockstepRunner>(device, teacher_stream, teacher);
    // The student's autograd graph keeps this reducer for the backward pass, when `lockstep` no longer exists.
    student([all_reduce, weak_runner = std::weak_ptr(lockstep)](at::TensorList tensors) {
      const auto runner = weak_runner.lock();
      runner ? runner->all_reduce_with_teacher(all_reduce, tensors) : all_reduce(tensors);
    });
    TORCH_INTERNAL_ASSERT(lockstep->is_teacher_finished(), "the teacher makes more all-reduce calls than the student");
  } else {
    run_as_teacher(device, teacher_stream, [&] { teacher(all_reduce); });
    student(all_reduce);
  }
  wait_stream(device, teacher_stream, StreamRole::kMain);
}

}  // namespace sed
