#pragma once

#include <coroutine>
#include <exception>
#include <list>
#include <optional>
#include <utility>
#include <vector>

// Coroutines for a single thread. They let a protocol be written as sequential code that owns no socket, clock or
// thread.
//
// g++ 12 destroys aggregate and lambda temporaries of a co_await expression twice, so give those a name first.

namespace starsink::transport {

template <typename T>
struct TaskResult {
  void return_value(T result) { value.emplace(std::move(result)); }
  T take() { return std::move(*value); }
  std::optional<T> value;
};

template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

/// A coroutine that starts when it is awaited. Destroying it abandons the work, so first destroy whatever could resume
/// it.
template <typename T = void>
class [[nodiscard]] Task {
 public:
  struct promise_type : TaskResult<T> {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };
    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  void start() { handle_.resume(); }
  [[nodiscard]] bool done() const { return handle_.done(); }

  // A task that ends without waiting never suspends its caller, so long loops of them use no stack.
  bool await_ready() {
    start();
    return done();
  }
  void await_suspend(std::coroutine_handle<> caller) { handle_.promise().caller = caller; }
  T await_resume() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().take();
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}
  std::coroutine_handle<promise_type> handle_;
};

/// A condition variable for tasks: `while (!condition) co_await signal;`.
class Signal {
 public:
  struct Awaiter : std::suspend_always {
    explicit Awaiter(Signal& on) : signal(&on) {}
    void await_suspend(std::coroutine_handle<> task) const { signal->waiting_.push_back(task); }
    Signal* signal;
  };
  Awaiter operator co_await() { return Awaiter(*this); }

  /// Runs the waiting tasks now. One of them may destroy this signal.
  void notify() {
    for (const auto task : std::exchange(waiting_, {})) task.resume();
  }

 private:
  std::vector<std::coroutine_handle<>> waiting_;
};

/// Runs tasks concurrently.
class TaskGroup {
 public:
  void spawn(Task<> task) {
    finished_.clear();
    const auto place = running_.emplace(running_.end());
    place->emplace(supervise(std::move(task), place)).start();
  }

  /// Waits for every task, then throws the first exception that any threw.
  Task<> join() {
    while (!running_.empty()) co_await idle_;
    if (error_) std::rethrow_exception(std::exchange(error_, {}));
  }

 private:
  using Tasks = std::list<std::optional<Task<>>>;

  /// Wakes the task in `join` only after the finished task has suspended for the last time, because `join`'s caller may
  /// then destroy it.
  struct Finish : std::suspend_always {
    explicit Finish(TaskGroup& of) : group(&of) {}
    void await_suspend(std::coroutine_handle<> /*task*/) const {
      if (group->running_.empty()) group->idle_.notify();
    }
    TaskGroup* group;
  };

  Task<> supervise(Task<> task, Tasks::iterator place) {
    try {
      co_await task;
    } catch (...) {
      if (!error_) error_ = std::current_exception();
    }
    finished_.splice(finished_.end(), running_, place);
    co_await Finish(*this);
  }

  Tasks running_;
  Tasks finished_;
  Signal idle_;
  std::exception_ptr error_;
};

}  // namespace starsink::transport
