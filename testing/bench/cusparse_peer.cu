// The solvers a CUDA programmer writes from cuSPARSE and cuBLAS, as a peer to time against.
//     nvcc -O3 -arch=native -Xcompiler -fopenmp cusparse_peer.cu -lcusparse -lcublas -o cusparse_peer
//     cusparse_peer FOLDER NAME jacobi|ilu0 cg|bicgstab|gmres ...
// Prints peer,version,matrix,solver,preconditioner,format,iterations,setup_ms,solve_ms,true_residual.
// CG gets ILU(0) factors too: they equal IC(0)'s and spare cuSPARSE its transposed solve.
#define DISABLE_CUSPARSE_DEPRECATED
#include "system.cuh"
#include <cublas_v2.h>
#include <cusparse.h>
#include <functional>

using Apply = std::function<void(double* in, double* out)>;
const double ONE = 1, ZERO = 0, MINUS_ONE = -1;
const auto PLAIN = CUSPARSE_OPERATION_NON_TRANSPOSE;
cublasHandle_t blas;
cusparseHandle_t sparse;
cusparseDnVecDescr_t input, output;
int n;

double dot(double* x, double* y) { double s; CHECK(cublasDdot(blas, n, x, 1, y, 1, &s)); return s; }
double norm(double* x) { return sqrt(dot(x, x)); }
void axpy(double a, double* x, double* y) { CHECK(cublasDaxpy(blas, n, &a, x, 1, y, 1)); }
void scale(double a, double* x) { CHECK(cublasDscal(blas, n, &a, x, 1)); }
void xpby(double* x, double b, double* y) {
    CHECK(cublasDgeam(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, 1, &ONE, x, n, &b, y, n, y, n));
}
void copy(double* x, double* y) { CHECK(cudaMemcpyAsync(y, x, 8ul * n, cudaMemcpyDeviceToDevice)); }
void bind(double* in, double* out) { cusparseDnVecSetValues(input, in), cusparseDnVecSetValues(output, out); }

int cg(Apply A, Apply M, double* b, double* x, double* work) {
    double *r = work, *z = r + n, *p = z + n, *q = p + n, goal = TOLERANCE * norm(b);
    copy(b, r), M(r, p);
    double rho = dot(r, p);
    for (int iteration = 1;; iteration++) {
        A(p, q);
        double alpha = rho / dot(p, q), previous = rho;
        axpy(alpha, p, x), axpy(-alpha, q, r);
        if (!(norm(r) > goal) || iteration == MAX_ITERATIONS) return iteration;
        M(r, z), rho = dot(r, z), xpby(z, rho / previous, p);
    }
}

int bicgstab(Apply A, Apply M, double* b, double* x, double* work) {
    double *r = work, *p = r + n, *v = p + n, *z = v + n, *t = z + n, goal = TOLERANCE * norm(b);
    copy(b, r), copy(b, p);
    double rho = dot(b, r);
    for (int iteration = 1;; iteration++) {
        M(p, z), A(z, v);
        double alpha = rho / dot(b, v), previous = rho;
        axpy(alpha, z, x), axpy(-alpha, v, r), M(r, z), A(z, t);
        double omega = dot(t, r) / dot(t, t);
        axpy(omega, z, x), axpy(-omega, t, r);
        if (!(norm(r) > goal) || iteration == MAX_ITERATIONS) return iteration;
        rho = dot(b, r), axpy(-omega, v, p), xpby(r, rho / previous * alpha / omega, p);
    }
}

// GMRES(30), preconditioned from the right, with one pass of classical Gram-Schmidt as PETSc has.
int gmres(Apply A, Apply M, double* b, double* x, double* work) {
    constexpr int m = 30;
    double *z = work, *t = z + n, *basis = t + n, goal = TOLERANCE * norm(b);
    static double* coefficients = zeros<double>(m);
    for (int iteration = 0;;) {
        double h[m][m + 1], c[m], s[m], g[m + 1];
        A(x, basis), xpby(b, -1, basis), g[0] = norm(basis);
        if (!(g[0] > goal) || iteration >= MAX_ITERATIONS) return iteration;
        scale(1 / g[0], basis);
        int j = 0;
        for (; j < m && fabs(g[j]) > goal; j++, iteration++) {
            double* w = basis + (j + 1ul) * n;
            M(w - n, z), A(z, w);
            CHECK(cublasDgemv(blas, CUBLAS_OP_T, n, j + 1, &ONE, basis, n, w, 1, &ZERO, coefficients, 1));
            CHECK(cublasDgemv(blas, CUBLAS_OP_N, n, j + 1, &MINUS_ONE, basis, n, coefficients, 1, &ONE, w, 1));
            CHECK(cudaMemcpy(h[j], coefficients, 8 * (j + 1), cudaMemcpyDeviceToHost));
            h[j][j + 1] = norm(w), scale(1 / h[j][j + 1], w);
            for (int i = 0; i < j; i++) {
                double upper = c[i] * h[j][i] + s[i] * h[j][i + 1];
                h[j][i + 1] = c[i] * h[j][i + 1] - s[i] * h[j][i], h[j][i] = upper;
            }
            double length = hypot(h[j][j], h[j][j + 1]);
            c[j] = h[j][j] / length, s[j] = h[j][j + 1] / length, h[j][j] = length;
            g[j + 1] = -s[j] * g[j], g[j] *= c[j];
        }
        for (int i = j - 1; i >= 0; i--) {
            g[i] /= h[i][i];
            for (int k = 0; k < i; k++) g[k] -= h[i][k] * g[i];
        }
        CHECK(cudaMemcpy(coefficients, g, 8 * j, cudaMemcpyHostToDevice));
        CHECK(cublasDgemv(blas, CUBLAS_OP_N, n, j, &ONE, basis, n, coefficients, 1, &ZERO, t, 1));
        M(t, z), axpy(1, z, x);
    }
}

struct Csr {
    int nnz, *start, *column;
    double* value;
    cusparseSpMatDescr_t describe() const {
        cusparseSpMatDescr_t matrix;
        CHECK(cusparseCreateCsr(&matrix, n, n, nnz, start, column, value, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
        return matrix;
    }
};

cusparseSpMatDescr_t sliced_ell(const System& s) {
    std::vector<int> offset{0}, column;
    std::vector<double> value;
    for (int first = 0; first < n; first += 32) {
        int last = std::min(n, first + 32), width = 0;
        for (int i = first; i < last; i++) width = std::max(width, s.length(i));
        column.resize(offset.back() + 32 * width, -1), value.resize(column.size());
        for (int i = first; i < last; i++)
            for (int k = 0, at = offset.back() + i - first; k < s.length(i); k++, at += 32)
                column[at] = s.column[s.start[i] + k], value[at] = s.value[s.start[i] + k];
        offset.push_back(column.size());
    }
    cusparseSpMatDescr_t matrix;
    CHECK(cusparseCreateSlicedEll(&matrix, n, n, s.value.size(), value.size(), 32, upload(offset), upload(column),
                                  upload(value), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                  CUDA_R_64F));
    return matrix;
}

Apply product(cusparseSpMatDescr_t matrix) {
    const auto algorithm = CUSPARSE_SPMV_ALG_DEFAULT;
    size_t bytes;
    CHECK(cusparseSpMV_bufferSize(sparse, PLAIN, &ONE, matrix, input, &ZERO, output, CUDA_R_64F, algorithm, &bytes));
    char* buffer = zeros<char>(bytes);
    cusparseSpMV_preprocess(sparse, PLAIN, &ONE, matrix, input, &ZERO, output, CUDA_R_64F, algorithm, buffer);
    return [=](double* in, double* out) {
        bind(in, out);
        CHECK(cusparseSpMV(sparse, PLAIN, &ONE, matrix, input, &ZERO, output, CUDA_R_64F, algorithm, buffer));
    };
}

Apply triangular_solve(const Csr& factors, cusparseFillMode_t fill, cusparseDiagType_t diagonal) {
    const auto algorithm = CUSPARSE_SPSV_ALG_DEFAULT;
    auto matrix = factors.describe();
    cusparseSpMatSetAttribute(matrix, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill);
    cusparseSpMatSetAttribute(matrix, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal);
    cusparseSpSVDescr_t plan;
    size_t bytes;
    CHECK(cusparseSpSV_createDescr(&plan));
    CHECK(cusparseSpSV_bufferSize(sparse, PLAIN, &ONE, matrix, input, output, CUDA_R_64F, algorithm, plan, &bytes));
    CHECK(cusparseSpSV_analysis(sparse, PLAIN, &ONE, matrix, input, output, CUDA_R_64F, algorithm, plan, zeros<char>(bytes)));
    return [=](double* in, double* out) {
        bind(in, out);
        CHECK(cusparseSpSV_solve(sparse, PLAIN, &ONE, matrix, input, output, CUDA_R_64F, algorithm, plan));
    };
}

Apply ilu0(const Csr& a) {
    const auto policy = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
    Csr f{a.nnz, a.start, a.column, zeros<double>(a.nnz)};
    CHECK(cudaMemcpy(f.value, a.value, 8ul * a.nnz, cudaMemcpyDeviceToDevice));
    cusparseMatDescr_t general;
    csrilu02Info_t info;
    int bytes;
    cusparseCreateMatDescr(&general), cusparseCreateCsrilu02Info(&info);
    CHECK(cusparseDcsrilu02_bufferSize(sparse, n, f.nnz, general, f.value, f.start, f.column, info, &bytes));
    char* buffer = zeros<char>(bytes);
    CHECK(cusparseDcsrilu02_analysis(sparse, n, f.nnz, general, f.value, f.start, f.column, info, policy, buffer));
    CHECK(cusparseDcsrilu02(sparse, n, f.nnz, general, f.value, f.start, f.column, info, policy, buffer));
    Apply lower = triangular_solve(f, CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_UNIT);
    Apply upper = triangular_solve(f, CUSPARSE_FILL_MODE_UPPER, CUSPARSE_DIAG_TYPE_NON_UNIT);
    double* middle = zeros<double>(n);
    return [=](double* in, double* out) { lower(in, middle), upper(middle, out); };
}

int main(int argc, char** argv) {
    CHECK(argc < 5);
    System s = read_system(std::string(argv[1]) + "/" + argv[2] + ".petsc");
    n = s.n;
    CHECK(cublasCreate(&blas));
    CHECK(cusparseCreate(&sparse));
    double *b = upload(s.rhs), *x = zeros<double>(n), *work = zeros<double>(33ul * n);
    cusparseCreateDnVec(&input, n, b, CUDA_R_64F), cusparseCreateDnVec(&output, n, x, CUDA_R_64F);
    auto report = [&](const char* solver, const char* preconditioner, const char* format, int iterations,
                      double setup, double solve, double residual) {
        printf("cusparse,%d,%s,%s,%s,%s,%d,%.3f,%.4f,%.2e\n", CUSPARSE_VERSION, argv[2], solver, preconditioner,
               format, iterations, setup, solve, residual), fflush(stdout);
    };

    Csr a{(int)s.value.size(), upload(s.start), upload(s.column), upload(s.value)};
    Apply products[] = {product(a.describe()), product(sliced_ell(s))};
    const char* formats[] = {"csr", "sell"};
    double product_ms[2];
    for (int f : {0, 1}) {
        product_ms[f] = best_ms(3, [&] { for (int i = 0; i < 50; i++) products[f](b, x); }) / 50;
        report("spmv", "", formats[f], 0, 0, product_ms[f], 0);
    }
    int fastest = product_ms[1] < product_ms[0];

    auto reciprocals = s.diagonal();
    for (double& d : reciprocals) d = 1 / d;
    double* inverse = upload(reciprocals);
    Apply jacobi = [=](double* in, double* out) { CHECK(cublasDdgmm(blas, CUBLAS_SIDE_LEFT, n, 1, in, n, inverse, 1, out, n)); };
    Apply ilu;

    const bool factored = std::string(argv[3]) == "ilu0";
    for (int k = 4; k < argc; k++) {
        double setup = factored ? best_ms(2, [&] { ilu = ilu0(a); }) : 0;
        std::string name = argv[k];
        auto solver = name == "cg" ? cg : name == "gmres" ? gmres : bicgstab;
        int iterations;
        auto solve = [&] { cudaMemset(x, 0, 8ul * n), iterations = solver(products[fastest], factored ? ilu : jacobi, b, x, work); };
        double ms = best_ms(1, solve);
        if (ms < 2000) ms = fmin(ms, best_ms(2, solve));
        report(argv[k], factored ? "ilu0" : "jacobi", formats[fastest], iterations, setup, ms,
               s.true_residual(download(x, n)));
    }
}
