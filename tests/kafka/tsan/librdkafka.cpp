// Lets ThreadSanitizer check a program that uses a librdkafka which was built without the sanitizer.
//
// librdkafka uses C11 threads. glibc implements them with internal calls that ThreadSanitizer does not intercept, so
// the sanitizer would miss librdkafka's locks and crash in its threads. This file implements the functions that
// librdkafka calls with POSIX threads, and a program that links it overrides glibc's. In glibc, each C11 type has the
// layout of its POSIX counterpart.

#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <memory>

namespace {

static_assert(sizeof(mtx_t) == sizeof(pthread_mutex_t) && sizeof(cnd_t) == sizeof(pthread_cond_t) &&
              sizeof(once_flag) == sizeof(pthread_once_t));

pthread_mutex_t* posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

int c11_status(int error) {
  if (error == 0) return thrd_success;
  return error == ETIMEDOUT ? thrd_timedout : thrd_error;
}

struct ThreadStart {
  thrd_start_t function;
  void* argument;
};

void* run_c11_thread(void* owned_start) {
  const std::unique_ptr<ThreadStart> start(static_cast<ThreadStart*>(owned_start));
  return reinterpret_cast<void*>(static_cast<intptr_t>(start->function(start->argument)));
}

}  // namespace

extern "C" {

/// Each suppression covers librdkafka alone. `race:librdkafka.so` would be too wide, because it would also hide a race
/// in a callback of starsink's.
[[gnu::no_sanitize_thread]] const char* __tsan_default_suppressions() {
  // librdkafka frees buffers by atomic reference counts, which the sanitizer cannot see. So its own calls to the C
  // library are ignored.
  return "called_from_lib:librdkafka.so\n"
         // Those calls include the read-write locks under which it hands new mutexes and conditions to other threads.
         "race:^mtx_\n"
         "race:^cnd_\n"
         // Its threads stay unjoined when starsink abandons a client that it could not close.
         "thread:^thrd_create$\n";
}

int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  auto* start = new ThreadStart{function, argument};
  const int error = pthread_create(thread, nullptr, run_c11_thread, start);
  if (error != 0) delete start;
  return c11_status(error);
}

int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = pthread_join(thread, &returned);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<intptr_t>(returned));
  return c11_status(error);
}

void call_once(once_flag* flag, void (*function)()) { pthread_once(reinterpret_cast<pthread_once_t*>(flag), function); }

int mtx_init(mtx_t* mutex, int type) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  if ((type & mtx_recursive) != 0) pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
  const int error = pthread_mutex_init(posix(mutex), &attributes);
  pthread_mutexattr_destroy(&attributes);
  return c11_status(error);
}

int mtx_lock(mtx_t* mutex) { return c11_status(pthread_mutex_lock(posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return c11_status(pthread_mutex_unlock(posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(posix(mutex)); }

int cnd_init(cnd_t* condition) { return c11_status(pthread_cond_init(posix(condition), nullptr)); }
int cnd_signal(cnd_t* condition) { return c11_status(pthread_cond_signal(posix(condition))); }
int cnd_broadcast(cnd_t* condition) { return c11_status(pthread_cond_broadcast(posix(condition))); }
int cnd_wait(cnd_t* condition, mtx_t* mutex) { return c11_status(pthread_cond_wait(posix(condition), posix(mutex))); }
void cnd_destroy(cnd_t* condition) { pthread_cond_destroy(posix(condition)); }

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  return c11_status(pthread_cond_timedwait(posix(condition), posix(mutex), deadline));
}

}  // extern "C"
