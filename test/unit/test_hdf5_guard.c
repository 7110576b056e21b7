/* A process may fork while another of its threads is inside HDF5. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hdf5_guard.h"
#include "base/system.h"

#include <cmocka.h>

static atomic_bool entered, finished;

static void *save_slowly(void *unused) {
    Hdf5Guard guard = hdf5_enter();
    entered = true;
    usleep(100000);
    finished = true;
    hdf5_leave(guard);
    return unused;
}

static void a_forked_child_can_use_hdf5(void **state) {
    (void)state;
    pthread_t saver;
    assert_true(start_thread(&saver, save_slowly, NULL));
    while (!entered)
        usleep(1000);
    pid_t child = fork();
    if (child == 0) {
        alarm(20); /* ends a child that hangs */
        hdf5_leave(hdf5_enter());
        _exit(finished ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    pthread_join(saver, NULL);
    hdf5_leave(hdf5_enter());
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_forked_child_can_use_hdf5)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
