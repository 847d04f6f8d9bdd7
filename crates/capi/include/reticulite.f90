!> reticulite for Fortran. Compile this file with your program, and link the C library.
!>
!> Each routine is that of reticulite.h with the same name. Arrays are contiguous, of any of the library's types,
!> and indices count from 1 unless the layout says otherwise. Without the optional `status`, a failure stops the
!> program with its message.
module reticulite
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: reticulite_function, reticulite_destroy, reticulite_string, reticulite_message, &
        reticulite_queue_create, reticulite_matrix_from_csr, reticulite_matrix_from_csc, &
        reticulite_matrix_from_triplets, reticulite_matrix_from_function, reticulite_matrix_read, &
        reticulite_matrix_update_values, reticulite_matrix_info, reticulite_matrix_to_csr, &
        reticulite_multiply, reticulite_matrix_transpose, reticulite_matrix_add, &
        reticulite_matrix_product, reticulite_inverse_of_triangle, reticulite_inverse_from_options, &
        reticulite_inverse_apply, reticulite_inverse_update_values, reticulite_solver_create, &
        reticulite_solve, reticulite_solver_update_values, reticulite_matrix_from_rows

    integer(c_int), parameter, public :: RETICULITE_OK = 0, RETICULITE_NOT_CONVERGED = 1, RETICULITE_INVALID = 2, &
        RETICULITE_UNAVAILABLE = 3, RETICULITE_OUT_OF_MEMORY = 4, RETICULITE_CUDA_FAILED = 5, &
        RETICULITE_BAD_FILE = 6, RETICULITE_CALLBACK_FAILED = 7, RETICULITE_INTERNAL = 8
    integer(c_int), parameter, public :: RETICULITE_FLOAT32 = 1, RETICULITE_FLOAT64 = 2, RETICULITE_COMPLEX64 = 3, &
        RETICULITE_COMPLEX128 = 4, RETICULITE_INT32 = 5, RETICULITE_INT64 = 6
    integer(c_int), parameter, public :: RETICULITE_FULL = 0, RETICULITE_SYMMETRIC = 1, RETICULITE_HERMITIAN = 2, &
        RETICULITE_SKEW = 3
    integer(c_int), parameter, public :: RETICULITE_PLAIN = 0, RETICULITE_TRANSPOSED = 1, RETICULITE_ADJOINT = 2
    integer(c_int), parameter, public :: RETICULITE_LOWER = 0, RETICULITE_UNIT_LOWER = 1, RETICULITE_UPPER = 2, &
        RETICULITE_UNIT_UPPER = 3
    integer(c_int), parameter, public :: RETICULITE_UPDATE_BOTH = 0, RETICULITE_UPDATE_MATRIX = 1, &
        RETICULITE_UPDATE_PRECONDITIONER = 2

    type, public :: reticulite_queue
        type(c_ptr) :: handle = c_null_ptr
    end type
    type, public :: reticulite_matrix
        type(c_ptr) :: handle = c_null_ptr
    end type
    type, public :: reticulite_plan
        type(c_ptr) :: handle = c_null_ptr
    end type
    type, public :: reticulite_inverse
        type(c_ptr) :: handle = c_null_ptr
    end type
    type, public :: reticulite_solver
        type(c_ptr) :: handle = c_null_ptr
    end type

    type, bind(c), public :: reticulite_array
        type(c_ptr) :: data = c_null_ptr
        integer(c_int64_t) :: length = 0
        integer(c_int) :: element = 0
    end type

    type, bind(c), public :: reticulite_scalar
        real(c_double) :: re, im = 0
    end type

    type, bind(c), public :: reticulite_layout
        integer(c_int64_t) :: rows, cols
        integer(c_int) :: base = 1, symmetry = RETICULITE_FULL
    end type

    type, bind(c), public :: reticulite_info
        integer(c_int64_t) :: rows, cols, entries
        integer(c_int) :: element
        character(kind=c_char) :: device(16)
    end type

    type, bind(c) :: reticulite_extras
        type(c_ptr) :: preconditioner = c_null_ptr, approximation = c_null_ptr
        type(reticulite_array) :: nullspace, near_nullspace, coordinates
        integer(c_int) :: dimension = 0
    end type

    type, bind(c), public :: reticulite_request
        real(c_double) :: rtol = 0, atol = 0
        integer(c_int64_t) :: maxiter = 0
        integer(c_int) :: form = RETICULITE_PLAIN, from_zero = 0
        type(c_funptr) :: monitor = c_null_funptr
        type(c_ptr) :: context = c_null_ptr
    end type

    type, bind(c), public :: reticulite_report
        integer(c_int) :: converged, nullity
        integer(c_int64_t) :: iterations
        real(c_double) :: residual, outside_range, setup_seconds, solve_seconds
        character(kind=c_char) :: reason(32), solver(16), preconditioner(16), device(16)
    end type

    abstract interface
        !> Overwrites y with the image of x, and returns 0. `c_f_pointer` makes arrays of them.
        integer(c_int) function reticulite_function(context, x, y) bind(c)
            import
            type(c_ptr), value :: context
            type(reticulite_array), value :: x, y
        end function
        integer(c_int) function assembler(queue, layout, first, second, values, matrix) bind(c)
            import
            type(c_ptr), value :: queue
            type(reticulite_layout), value :: layout
            type(reticulite_array), value :: first, second, values
            type(c_ptr) :: matrix
        end function
        integer(c_int) function updater(handle, values) bind(c)
            import
            type(c_ptr), value :: handle
            type(reticulite_array), value :: values
        end function
        subroutine destroyer(handle) bind(c)
            import
            type(c_ptr), value :: handle
        end subroutine
    end interface

    procedure(assembler), bind(c, name='reticulite_matrix_from_csr') :: c_from_csr
    procedure(assembler), bind(c, name='reticulite_matrix_from_csc') :: c_from_csc
    procedure(assembler), bind(c, name='reticulite_matrix_from_triplets') :: c_from_triplets
    procedure(updater), bind(c, name='reticulite_matrix_update_values') :: c_matrix_update
    procedure(updater), bind(c, name='reticulite_inverse_update_values') :: c_inverse_update
    procedure(destroyer), bind(c, name='reticulite_queue_destroy') :: c_queue_destroy
    procedure(destroyer), bind(c, name='reticulite_matrix_destroy') :: c_matrix_destroy
    procedure(destroyer), bind(c, name='reticulite_plan_destroy') :: c_plan_destroy
    procedure(destroyer), bind(c, name='reticulite_inverse_destroy') :: c_inverse_destroy
    procedure(destroyer), bind(c, name='reticulite_solver_destroy') :: c_solver_destroy

    interface
        type(c_ptr) function c_message() bind(c, name='reticulite_message')
            import
        end function
        integer(c_int) function c_queue_create(options, stream, queue) bind(c, name='reticulite_queue_create')
            import
            character(kind=c_char), intent(in) :: options(*)
            type(c_ptr), value :: stream
            type(c_ptr) :: queue
        end function
        integer(c_int) function c_from_rows(queue, communicator, base, offsets, columns, values, matrix) &
            bind(c, name='reticulite_matrix_from_rows')
            import
            type(c_ptr), value :: queue
            integer(c_int), value :: communicator, base
            type(reticulite_array), value :: offsets, columns, values
            type(c_ptr) :: matrix
        end function
        integer(c_int) function c_from_function(queue, rows, element, apply, context, matrix) &
            bind(c, name='reticulite_matrix_from_function')
            import
            type(c_ptr), value :: queue, context
            integer(c_int64_t), value :: rows
            integer(c_int), value :: element
            type(c_funptr), value :: apply
            type(c_ptr) :: matrix
        end function
        integer(c_int) function c_read(queue, path, element, matrix) bind(c, name='reticulite_matrix_read')
            import
            type(c_ptr), value :: queue
            character(kind=c_char), intent(in) :: path(*)
            integer(c_int), value :: element
            type(c_ptr) :: matrix
        end function
        integer(c_int) function c_info(matrix, info) bind(c, name='reticulite_matrix_info')
            import
            type(c_ptr), value :: matrix
            type(reticulite_info) :: info
        end function
        integer(c_int) function c_to_csr(matrix, base, offsets, columns, values) &
            bind(c, name='reticulite_matrix_to_csr')
            import
            type(c_ptr), value :: matrix
            integer(c_int), value :: base
            type(reticulite_array), value :: offsets, columns, values
        end function
        integer(c_int) function c_multiply(a, form, vectors, alpha, x, beta, y) bind(c, name='reticulite_multiply')
            import
            type(c_ptr), value :: a
            integer(c_int), value :: form
            integer(c_int64_t), value :: vectors
            type(reticulite_scalar), value :: alpha, beta
            type(reticulite_array), value :: x, y
        end function
        integer(c_int) function c_transpose(a, form, made) bind(c, name='reticulite_matrix_transpose')
            import
            type(c_ptr), value :: a
            integer(c_int), value :: form
            type(c_ptr) :: made
        end function
        integer(c_int) function c_add(alpha, a, beta, b, made) bind(c, name='reticulite_matrix_add')
            import
            type(reticulite_scalar), value :: alpha, beta
            type(c_ptr), value :: a, b
            type(c_ptr) :: made
        end function
        integer(c_int) function c_product(a, b, plan, made) bind(c, name='reticulite_matrix_product')
            import
            type(c_ptr), value :: a, b, plan
            type(c_ptr) :: made
        end function
        integer(c_int) function c_plan_create(plan) bind(c, name='reticulite_plan_create')
            import
            type(c_ptr) :: plan
        end function
        integer(c_int) function c_of_triangle(a, triangle, form, vectors, inverse) &
            bind(c, name='reticulite_inverse_of_triangle')
            import
            type(c_ptr), value :: a
            integer(c_int), value :: triangle, form
            integer(c_int64_t), value :: vectors
            type(c_ptr) :: inverse
        end function
        integer(c_int) function c_from_options(a, options, inverse) bind(c, name='reticulite_inverse_from_options')
            import
            type(c_ptr), value :: a
            character(kind=c_char), intent(in) :: options(*)
            type(c_ptr) :: inverse
        end function
        integer(c_int) function c_apply(inverse, b, x) bind(c, name='reticulite_inverse_apply')
            import
            type(c_ptr), value :: inverse
            type(reticulite_array), value :: b, x
        end function
        integer(c_int) function c_solver_create(a, options, extras, solver) bind(c, name='reticulite_solver_create')
            import
            type(c_ptr), value :: a
            character(kind=c_char), intent(in) :: options(*)
            type(reticulite_extras), intent(in) :: extras
            type(c_ptr) :: solver
        end function
        integer(c_int) function c_solve(solver, b, x, request, report) bind(c, name='reticulite_solve')
            import
            type(c_ptr), value :: solver
            type(reticulite_array), value :: b, x
            type(reticulite_request), intent(in), optional :: request
            type(reticulite_report), optional :: report
        end function
        integer(c_int) function c_solver_update(solver, part, values) bind(c, name='reticulite_solver_update_values')
            import
            type(c_ptr), value :: solver
            integer(c_int), value :: part
            type(reticulite_array), value :: values
        end function
    end interface

    !> Frees any handle, and leaves it empty.
    interface reticulite_destroy
        module procedure destroy_queue, destroy_matrix, destroy_plan, destroy_inverse, destroy_solver
    end interface

contains

    !> A type that the library lacks stays 0, and an array with gaps gets a negative length. It refuses both.
    type(reticulite_array) function array(x)
        class(*), intent(in), target, optional :: x(:)
        array = reticulite_array()
        if (.not. present(x)) return
        select type (x)
        type is (real(c_float))
            array = located(x, RETICULITE_FLOAT32)
        type is (real(c_double))
            array = located(x, RETICULITE_FLOAT64)
        type is (complex(c_float_complex))
            array = located(x, RETICULITE_COMPLEX64)
        type is (complex(c_double_complex))
            array = located(x, RETICULITE_COMPLEX128)
        type is (integer(c_int32_t))
            array = located(x, RETICULITE_INT32)
        type is (integer(c_int64_t))
            array = located(x, RETICULITE_INT64)
        class default
            array%length = size(x, kind=c_int64_t)
        end select
    contains
        type(reticulite_array) function located(typed, element)
            type(*), intent(in), target :: typed(:)
            integer(c_int), intent(in) :: element
            located = reticulite_array(c_null_ptr, size(typed, kind=c_int64_t), element)
            if (located%length > 0) located%data = c_loc(typed)
            if (located%length > 1 .and. .not. is_contiguous(typed)) located%length = -located%length
        end function
    end function

    !> A string as C takes it.
    function text(words)
        character(*), intent(in), optional :: words
        character(:, c_char), allocatable :: text
        text = c_null_char
        if (present(words)) text = trim(words)//c_null_char
    end function

    !> A name in a report, or in a matrix's information.
    function reticulite_string(field) result(string)
        character(kind=c_char), intent(in) :: field(*)
        character(:), allocatable :: string
        string = ''
        do while (field(len(string) + 1) /= c_null_char)
            string = string//field(len(string) + 1)
        end do
    end function

    function reticulite_message() result(message)
        character(:), allocatable :: message
        character(kind=c_char), pointer, contiguous :: characters(:)
        call c_f_pointer(c_message(), characters, [huge(0)])
        message = reticulite_string(characters)
    end function

    subroutine check(code, status)
        integer(c_int), intent(in) :: code
        integer, intent(out), optional :: status
        character(:), allocatable :: message
        if (present(status)) status = code
        if (present(status) .or. code == RETICULITE_OK) return
        message = 'reticulite: '//reticulite_message()
        error stop message
    end subroutine

    type(c_ptr) function handle_of(queue)
        type(reticulite_queue), intent(in), optional :: queue
        handle_of = c_null_ptr
        if (present(queue)) handle_of = queue%handle
    end function

    type(c_ptr) function or_null(address)
        type(c_ptr), intent(in), optional :: address
        or_null = c_null_ptr
        if (present(address)) or_null = address
    end function

    integer function or_else(number, fallback)
        integer, intent(in), optional :: number
        integer, intent(in) :: fallback
        or_else = fallback
        if (present(number)) or_else = number
    end function

    subroutine reticulite_queue_create(options, queue, stream, status)
        character(*), intent(in) :: options
        type(reticulite_queue), intent(out) :: queue
        type(c_ptr), intent(in), optional :: stream
        integer, intent(out), optional :: status
        call check(c_queue_create(text(options), or_null(stream), queue%handle), status)
    end subroutine

    subroutine reticulite_matrix_from_csr(layout, offsets, columns, values, matrix, queue, status)
        type(reticulite_layout), intent(in) :: layout
        class(*), intent(in), target :: offsets(:), columns(:), values(:)
        type(reticulite_matrix), intent(out) :: matrix
        type(reticulite_queue), intent(in), optional :: queue
        integer, intent(out), optional :: status
        call check(c_from_csr(handle_of(queue), layout, array(offsets), array(columns), array(values), &
                              matrix%handle), status)
    end subroutine

    subroutine reticulite_matrix_from_csc(layout, offsets, rows, values, matrix, queue, status)
        type(reticulite_layout), intent(in) :: layout
        class(*), intent(in), target :: offsets(:), rows(:), values(:)
        type(reticulite_matrix), intent(out) :: matrix
        type(reticulite_queue), intent(in), optional :: queue
        integer, intent(out), optional :: status
        call check(c_from_csc(handle_of(queue), layout, array(offsets), array(rows), array(values), &
                              matrix%handle), status)
    end subroutine

    subroutine reticulite_matrix_from_triplets(layout, rows, columns, values, matrix, queue, status)
        type(reticulite_layout), intent(in) :: layout
        class(*), intent(in), target :: rows(:), columns(:), values(:)
        type(reticulite_matrix), intent(out) :: matrix
        type(reticulite_queue), intent(in), optional :: queue
        integer, intent(out), optional :: status
        call check(c_from_triplets(handle_of(queue), layout, array(rows), array(columns), array(values), &
                                   matrix%handle), status)
    end subroutine

    !> With the module mpi_f08, `communicator` is `comm%MPI_VAL`.
    subroutine reticulite_matrix_from_rows(communicator, offsets, columns, values, matrix, base, queue, status)
        integer, intent(in) :: communicator
        class(*), intent(in), target :: offsets(:), columns(:), values(:)
        type(reticulite_matrix), intent(out) :: matrix
        integer, intent(in), optional :: base
        type(reticulite_queue), intent(in), optional :: queue
        integer, intent(out), optional :: status
        call check(c_from_rows(handle_of(queue), communicator, or_else(base, 1), array(offsets), array(columns), &
                               array(values), matrix%handle), status)
    end subroutine

    subroutine reticulite_matrix_from_function(rows, element, apply, matrix, context, queue, status)
        integer, intent(in) :: rows, element
        procedure(reticulite_function) :: apply
        type(reticulite_matrix), intent(out) :: matrix
        type(c_ptr), intent(in), optional :: context
        type(reticulite_queue), intent(in), optional :: queue
        integer, intent(out), optional :: status
        call check(c_from_function(handle_of(queue), int(rows, c_int64_t), int(element, c_int), c_funloc(apply), &
                                   or_null(context), matrix%handle), status)
    end subroutine

    subroutine reticulite_matrix_read(path, element, matrix, queue, status)
        character(*), intent(in) :: path
        integer, intent(in) :: element
        type(reticulite_matrix), intent(out) :: matrix
        type(reticulite_queue), intent(in), optional :: queue
        integer, intent(out), optional :: status
        call check(c_read(handle_of(queue), text(path), int(element, c_int), matrix%handle), status)
    end subroutine

    subroutine reticulite_matrix_update_values(matrix, values, status)
        type(reticulite_matrix), intent(in) :: matrix
        class(*), intent(in), target :: values(:)
        integer, intent(out), optional :: status
        call check(c_matrix_update(matrix%handle, array(values)), status)
    end subroutine

    subroutine reticulite_matrix_info(matrix, info, status)
        type(reticulite_matrix), intent(in) :: matrix
        type(reticulite_info), intent(out) :: info
        integer, intent(out), optional :: status
        call check(c_info(matrix%handle, info), status)
    end subroutine

    subroutine reticulite_matrix_to_csr(matrix, offsets, columns, values, base, status)
        type(reticulite_matrix), intent(in) :: matrix
        class(*), intent(inout), target :: offsets(:), columns(:), values(:)
        integer, intent(in), optional :: base
        integer, intent(out), optional :: status
        call check(c_to_csr(matrix%handle, or_else(base, 1), array(offsets), array(columns), array(values)), status)
    end subroutine

    !> By default y = A x.
    subroutine reticulite_multiply(a, x, y, alpha, beta, form, vectors, status)
        type(reticulite_matrix), intent(in) :: a
        class(*), intent(in), target :: x(:)
        class(*), intent(inout), target :: y(:)
        type(reticulite_scalar), intent(in), optional :: alpha, beta
        integer, intent(in), optional :: form, vectors
        integer, intent(out), optional :: status
        type(reticulite_scalar) :: factors(2)
        factors = [reticulite_scalar(1), reticulite_scalar(0)]
        if (present(alpha)) factors(1) = alpha
        if (present(beta)) factors(2) = beta
        call check(c_multiply(a%handle, or_else(form, RETICULITE_PLAIN), int(or_else(vectors, 1), c_int64_t), &
                              factors(1), array(x), factors(2), array(y)), status)
    end subroutine

    subroutine reticulite_matrix_transpose(a, made, form, status)
        type(reticulite_matrix), intent(in) :: a
        type(reticulite_matrix), intent(out) :: made
        integer, intent(in), optional :: form
        integer, intent(out), optional :: status
        call check(c_transpose(a%handle, or_else(form, RETICULITE_TRANSPOSED), made%handle), status)
    end subroutine

    subroutine reticulite_matrix_add(alpha, a, beta, b, made, status)
        type(reticulite_scalar), intent(in) :: alpha, beta
        type(reticulite_matrix), intent(in) :: a, b
        type(reticulite_matrix), intent(out) :: made
        integer, intent(out), optional :: status
        call check(c_add(alpha, a%handle, beta, b%handle, made%handle), status)
    end subroutine

    !> An empty `plan` is made on the way.
    subroutine reticulite_matrix_product(a, b, made, plan, status)
        type(reticulite_matrix), intent(in) :: a, b
        type(reticulite_matrix), intent(out) :: made
        type(reticulite_plan), intent(inout), optional :: plan
        integer, intent(out), optional :: status
        type(c_ptr) :: kept
        kept = c_null_ptr
        if (present(plan)) then
            if (.not. c_associated(plan%handle)) call check(c_plan_create(plan%handle), status)
            kept = plan%handle
        end if
        call check(c_product(a%handle, b%handle, kept, made%handle), status)
    end subroutine

    subroutine reticulite_inverse_of_triangle(a, triangle, inverse, form, vectors, status)
        type(reticulite_matrix), intent(in) :: a
        integer, intent(in) :: triangle
        type(reticulite_inverse), intent(out) :: inverse
        integer, intent(in), optional :: form, vectors
        integer, intent(out), optional :: status
        call check(c_of_triangle(a%handle, triangle, or_else(form, RETICULITE_PLAIN), &
                                 int(or_else(vectors, 1), c_int64_t), inverse%handle), status)
    end subroutine

    subroutine reticulite_inverse_from_options(a, options, inverse, status)
        type(reticulite_matrix), intent(in) :: a
        character(*), intent(in) :: options
        type(reticulite_inverse), intent(out) :: inverse
        integer, intent(out), optional :: status
        call check(c_from_options(a%handle, text(options), inverse%handle), status)
    end subroutine

    subroutine reticulite_inverse_apply(inverse, b, x, status)
        type(reticulite_inverse), intent(in) :: inverse
        class(*), intent(in), target :: b(:)
        class(*), intent(inout), target :: x(:)
        integer, intent(out), optional :: status
        call check(c_apply(inverse%handle, array(b), array(x)), status)
    end subroutine

    subroutine reticulite_inverse_update_values(inverse, values, status)
        type(reticulite_inverse), intent(in) :: inverse
        class(*), intent(in), target :: values(:)
        integer, intent(out), optional :: status
        call check(c_inverse_update(inverse%handle, array(values)), status)
    end subroutine

    subroutine reticulite_solver_create(a, solver, options, preconditioner, approximation, nullspace, &
                                        near_nullspace, coordinates, dimension, status)
        type(reticulite_matrix), intent(in) :: a
        type(reticulite_solver), intent(out) :: solver
        character(*), intent(in), optional :: options
        type(reticulite_matrix), intent(in), optional :: preconditioner, approximation
        class(*), intent(in), target, optional :: nullspace(:), near_nullspace(:), coordinates(:)
        integer, intent(in), optional :: dimension
        integer, intent(out), optional :: status
        type(reticulite_extras) :: extras
        if (present(preconditioner)) extras%preconditioner = preconditioner%handle
        if (present(approximation)) extras%approximation = approximation%handle
        if (present(nullspace)) extras%nullspace = array(nullspace)
        if (present(near_nullspace)) extras%near_nullspace = array(near_nullspace)
        if (present(coordinates)) extras%coordinates = array(coordinates)
        extras%dimension = or_else(dimension, 0)
        call check(c_solver_create(a%handle, text(options), extras, solver%handle), status)
    end subroutine

    subroutine reticulite_solve(solver, b, x, request, report, status)
        type(reticulite_solver), intent(in) :: solver
        class(*), intent(in), target :: b(:)
        class(*), intent(inout), target :: x(:)
        type(reticulite_request), intent(in), optional :: request
        type(reticulite_report), intent(out), optional :: report
        integer, intent(out), optional :: status
        call check(c_solve(solver%handle, array(b), array(x), request, report), status)
    end subroutine

    subroutine reticulite_solver_update_values(solver, values, part, status)
        type(reticulite_solver), intent(in) :: solver
        class(*), intent(in), target :: values(:)
        integer, intent(in), optional :: part
        integer, intent(out), optional :: status
        call check(c_solver_update(solver%handle, or_else(part, RETICULITE_UPDATE_BOTH), array(values)), status)
    end subroutine

    impure elemental subroutine destroy_queue(queue)
        type(reticulite_queue), intent(inout) :: queue
        call c_queue_destroy(queue%handle)
        queue%handle = c_null_ptr
    end subroutine

    impure elemental subroutine destroy_matrix(matrix)
        type(reticulite_matrix), intent(inout) :: matrix
        call c_matrix_destroy(matrix%handle)
        matrix%handle = c_null_ptr
    end subroutine

    impure elemental subroutine destroy_plan(plan)
        type(reticulite_plan), intent(inout) :: plan
        call c_plan_destroy(plan%handle)
        plan%handle = c_null_ptr
    end subroutine

    impure elemental subroutine destroy_inverse(inverse)
        type(reticulite_inverse), intent(inout) :: inverse
        call c_inverse_destroy(inverse%handle)
        inverse%handle = c_null_ptr
    end subroutine

    impure elemental subroutine destroy_solver(solver)
        type(reticulite_solver), intent(inout) :: solver
        call c_solver_destroy(solver%handle)
        solver%handle = c_null_ptr
    end subroutine
end module
