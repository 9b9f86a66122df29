/* Three MPI kernels that share SIZE elements among the ranks: kernels trapezoid|triad|hybrid SIZE CORES
 * Rank r is pinned to the (r mod CORES)-th allowed core, so past CORES ranks the busiest core sets the pace. */
#define _GNU_SOURCE
#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PASSES = 20 };

static int pin(int wanted) {
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && wanted-- == 0) CPU_SET(cpu, &chosen);
    return sched_setaffinity(0, sizeof chosen, &chosen);
}

/* Compute-bound: the trapezoid rule for 1 / sqrt(1 + x^2), which touches no array. */
static double trapezoid(long n, double start) {
    double sum = (1 / sqrt(1 + start * start) + 1 / sqrt(1 + (start + 1) * (start + 1))) / 2, step = 1.0 / n;
    for (long i = 1; i < n; i++) sum += 1 / sqrt(1 + (start + i * step) * (start + i * step));
    return sum * step;
}

/* Memory-bound: two operations for 24 bytes. */
static double triad(long n, double *a, const double *b, const double *c, double factor) {
    for (long i = 0; i < n; i++) a[i] = b[i] + factor * c[i];
    return a[n / 2];
}

/* Hybrid: the same traffic, with a square root for each element. */
static double hybrid(long n, double *a, const double *b, const double *c, double factor) {
    for (long i = 0; i < n; i++) a[i] = sqrt(b[i] + factor * c[i]);
    return a[n / 2];
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const char *names[] = {"trapezoid", "triad", "hybrid"};
    int kernel = 0;
    while (argc == 4 && kernel < 3 && strcmp(argv[1], names[kernel])) kernel++;
    if (argc != 4 || kernel == 3 || atol(argv[2]) < ranks || atoi(argv[3]) < 1 || pin(rank % atoi(argv[3]))) {
        fprintf(stderr, "usage: kernels trapezoid|triad|hybrid SIZE CORES, with at most as many cores as are allowed\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }

    long n = atol(argv[2]) / ranks;
    double *a = malloc(3 * n * sizeof *a), sum = 0, total;
    if (!a) MPI_Abort(MPI_COMM_WORLD, 3);
    for (long i = 0; i < 3 * n; i++) a[i] = 1 + i % 7;

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int pass = 0; pass < PASSES; pass++)
        sum += kernel == 0 ? trapezoid(n, pass) : (kernel == 1 ? triad : hybrid)(n, a, a + n, a + 2 * n, pass);
    MPI_Allreduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("checksum %g\ntook %.6f s\n", total, MPI_Wtime() - start);
    MPI_Finalize();
}
