// reticulite for C++17: classes that own the handles of reticulite.h, and exceptions for its status codes.
#ifndef RETICULITE_HPP
#define RETICULITE_HPP

#include <complex>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "reticulite.h"

namespace reticulite {

struct Error : std::runtime_error {
    explicit Error(reticulite_status status) : std::runtime_error(reticulite_message()), status(status) {}
    reticulite_status status;
};

struct NotConverged : Error {
    explicit NotConverged(const reticulite_report &report)
        : Error(RETICULITE_NOT_CONVERGED), report(report) {}
    reticulite_report report;
};

/// The library's code for a type.
template <class T> constexpr int element() {
    if constexpr (std::is_same_v<T, float>) return RETICULITE_FLOAT32;
    else if constexpr (std::is_same_v<T, double>) return RETICULITE_FLOAT64;
    else if constexpr (std::is_same_v<T, std::complex<float>>) return RETICULITE_COMPLEX64;
    else if constexpr (std::is_same_v<T, std::complex<double>>) return RETICULITE_COMPLEX128;
    else {
        static_assert(std::is_integral_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                      "reticulite lacks this type");
        return sizeof(T) == 4 ? RETICULITE_INT32 : RETICULITE_INT64;
    }
}

/// An array to read: any contiguous container, or `{pointer, length}` on the host or a device.
struct Input : reticulite_array {
    template <class T>
    Input(const T *data, std::size_t length)
        : reticulite_array{const_cast<T *>(data), static_cast<int64_t>(length), reticulite::element<T>()} {}
    template <class C, class = decltype(std::data(std::declval<const C &>()))>
    Input(const C &items) : Input(std::data(items), std::size(items)) {}
};

/// Likewise, an array to write.
struct Output : Input {
    template <class T> Output(T *data, std::size_t length) : Input(data, length) {
        static_assert(!std::is_const_v<T>, "an output cannot be const");
    }
    template <class C, class = decltype(std::data(std::declval<C &>()))>
    Output(C &&items) : Output(std::data(items), std::size(items)) {}
};

namespace detail {

// An exception cannot pass through the library, so it waits here for the call to return.
inline thread_local std::exception_ptr thrown;

template <class Work> int shielded(Work work) noexcept {
    try {
        return work();
    } catch (...) {
        thrown = std::current_exception();
        return 1;
    }
}

inline void check(reticulite_status status) {
    if (thrown) std::rethrow_exception(std::exchange(thrown, nullptr));
    if (status != RETICULITE_OK) throw Error(status);
}

template <class T, void (*destroy)(T *)> class Handle {
  public:
    /// For the functions of reticulite.h.
    T *get() const { return handle.get(); }

  protected:
    Handle() = default;
    template <class Create, class... Arguments> Handle(Create create, Arguments... arguments) {
        T *made = nullptr;
        const reticulite_status status = create(arguments..., &made);
        handle.reset(made);
        check(status);
    }

  private:
    struct Destroy {
        void operator()(T *made) const { destroy(made); }
    };
    std::unique_ptr<T, Destroy> handle;
};

inline reticulite_scalar scalar(std::complex<double> value) { return {value.real(), value.imag()}; }

} // namespace detail

struct Queue : detail::Handle<reticulite_queue, reticulite_queue_destroy> {
    /// Wherever a matrix's values are.
    Queue() = default;
    explicit Queue(const std::string &options, void *stream = nullptr)
        : Handle(reticulite_queue_create, options.c_str(), stream) {}
};

struct Plan : detail::Handle<reticulite_plan, reticulite_plan_destroy> {
    Plan() : Handle(reticulite_plan_create) {}
};

class Matrix : public detail::Handle<reticulite_matrix, reticulite_matrix_destroy> {
  public:
    static Matrix csr(reticulite_layout layout, Input offsets, Input columns, Input values,
                      const Queue &queue = {}) {
        return Matrix(reticulite_matrix_from_csr, queue.get(), layout, offsets, columns, values);
    }
    static Matrix csc(reticulite_layout layout, Input offsets, Input rows, Input values,
                      const Queue &queue = {}) {
        return Matrix(reticulite_matrix_from_csc, queue.get(), layout, offsets, rows, values);
    }
    static Matrix triplets(reticulite_layout layout, Input rows, Input columns, Input values,
                           const Queue &queue = {}) {
        return Matrix(reticulite_matrix_from_triplets, queue.get(), layout, rows, columns, values);
    }
    /// `communicator` is `MPI_Comm_c2f(comm)`.
    static Matrix rows(int communicator, Input offsets, Input columns, Input values, const Queue &queue = {}) {
        return Matrix(reticulite_matrix_from_rows, queue.get(), communicator, 0, offsets, columns, values);
    }
    template <class T> static Matrix read(const std::string &path, const Queue &queue = {}) {
        return Matrix(reticulite_matrix_read, queue.get(), path.c_str(), element<T>());
    }

    /// `apply(x, y)` overwrites y. Solvers keep it alive, and what it throws comes out of their calls.
    template <class T>
    static Matrix function(int64_t rows, std::function<void(const T *, T *)> apply, const Queue &queue = {}) {
        const auto kept = std::make_shared<decltype(apply)>(std::move(apply));
        const reticulite_function call = [](void *context, reticulite_array x, reticulite_array y) {
            return detail::shielded([&] {
                (*static_cast<decltype(apply) *>(context))(static_cast<const T *>(x.data),
                                                           static_cast<T *>(y.data));
                return 0;
            });
        };
        Matrix made(reticulite_matrix_from_function, queue.get(), rows, element<T>(), call, kept.get());
        made.context = kept;
        return made;
    }

    reticulite_info info() const {
        reticulite_info info;
        detail::check(reticulite_matrix_info(get(), &info));
        return info;
    }
    void to_csr(Output offsets, Output columns, Output values, int base = 0) const {
        detail::check(reticulite_matrix_to_csr(get(), base, offsets, columns, values));
    }
    void update_values(Input values) { detail::check(reticulite_matrix_update_values(get(), values)); }
    void multiply(Input x, Output y, std::complex<double> alpha = 1, std::complex<double> beta = 0,
                  int form = RETICULITE_PLAIN, int64_t vectors = 1) const {
        detail::check(
            reticulite_multiply(get(), form, vectors, detail::scalar(alpha), x, detail::scalar(beta), y));
    }
    Matrix transpose(int form = RETICULITE_TRANSPOSED) const {
        return Matrix(reticulite_matrix_transpose, get(), form);
    }
    Matrix times(const Matrix &b, Plan *plan = nullptr) const {
        return Matrix(reticulite_matrix_product, get(), b.get(), plan ? plan->get() : nullptr);
    }
    Matrix add(std::complex<double> alpha, const Matrix &b, std::complex<double> beta) const {
        return Matrix(reticulite_matrix_add, detail::scalar(alpha), get(), detail::scalar(beta), b.get());
    }

  private:
    friend class Solver;
    template <class... Arguments> explicit Matrix(Arguments... arguments) : Handle(arguments...) {}
    std::shared_ptr<void> context;
};

struct Inverse : detail::Handle<reticulite_inverse, reticulite_inverse_destroy> {
    /// The solve with a triangle.
    Inverse(const Matrix &a, int triangle, int form = RETICULITE_PLAIN, int64_t vectors = 1)
        : Handle(reticulite_inverse_of_triangle, a.get(), triangle, form, vectors) {}
    /// The preconditioner that the options name.
    Inverse(const Matrix &a, const std::string &options)
        : Handle(reticulite_inverse_from_options, a.get(), options.c_str()) {}

    void apply(Input b, Output x) { detail::check(reticulite_inverse_apply(get(), b, x)); }
    void update_values(Input values) { detail::check(reticulite_inverse_update_values(get(), values)); }
};

class Solver : public detail::Handle<reticulite_solver, reticulite_solver_destroy> {
  public:
    explicit Solver(const Matrix &a, const std::string &options = "", reticulite_extras extras = {})
        : Handle(reticulite_solver_create, a.get(), options.c_str(), &extras), contexts{a.context} {}
    Solver(const Matrix &a, const Matrix &preconditioner, const std::string &options = "",
           reticulite_extras extras = {})
        : Solver(a, options, with(extras, preconditioner)) {
        contexts[1] = preconditioner.context;
    }

    /// Starts from x, and throws `NotConverged` unless the true residual meets the tolerance.
    /// `monitor(iterations, residual)` stops the solve by returning true.
    reticulite_report solve(Input b, Output x, reticulite_request request = {},
                            std::function<bool(int64_t, double)> monitor = {}) {
        if (monitor) {
            request.context = &monitor;
            request.monitor = [](void *context, int64_t iterations, double residual) {
                return detail::shielded(
                    [&] { return (*static_cast<decltype(monitor) *>(context))(iterations, residual); });
            };
        }
        reticulite_report report;
        const reticulite_status status = reticulite_solve(get(), b, x, &request, &report);
        if (status == RETICULITE_NOT_CONVERGED && !detail::thrown) throw NotConverged(report);
        detail::check(status);
        return report;
    }
    void update_values(Input values, int part = RETICULITE_UPDATE_BOTH) {
        detail::check(reticulite_solver_update_values(get(), part, values));
    }

  private:
    static reticulite_extras with(reticulite_extras extras, const Matrix &preconditioner) {
        extras.preconditioner = preconditioner.get();
        return extras;
    }
    std::shared_ptr<void> contexts[2];
};

} // namespace reticulite

#endif
