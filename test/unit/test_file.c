/* Files appear whole or not at all. */
#include "base/file.h"

#include <setjmp.h>
#include <stdarg.h>

#undef fail
#include <cmocka.h>

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int enter_folder(void **state) {
    char pattern[] = "files-XXXXXX";
    if (!mkdtemp(pattern) || chdir(pattern) != 0)
        return -1;
    *state = getcwd(NULL, 0);
    return 0;
}

static int sweep(bool remove_them) {
    DIR *folder = opendir(".");
    int count = 0;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        count++;
        if (remove_them)
            (void)remove(entry->d_name);
    }
    if (folder)
        closedir(folder);
    return count;
}

static int leave_folder(void **state) {
    sweep(true);
    int status = chdir("..") || rmdir(*state);
    free(*state);
    return status;
}

static void assert_holds(const char *path, const char *text) {
    char found[64] = {0};
    FILE *stream = fopen(path, "r");
    assert_non_null(stream);
    assert_int_equal(fread(found, 1, sizeof found - 1, stream), strlen(text));
    (void)fclose(stream);
    assert_string_equal(found, text);
}

static void add(FileSet *set, const char *suffix, const void *data, size_t bytes, Log *log) {
    NewFile *file = file_set_add(set, "out", suffix, log);
    assert_non_null(file);
    file_write(file, data, bytes);
}

static void files_appear_only_when_published(void **state) {
    (void)state;
    Log log = {0};
    assert_true(file_write_whole("out.a", "old", 3, &log));
    FileSet set = {.durable = true};
    add(&set, ".a", "first", 5, &log);
    add(&set, ".b", "second", 6, &log);
    assert_holds("out.a", "old");
    assert_int_not_equal(access("out.b", F_OK), 0);
    assert_true(file_set_publish(&set, &log));
    file_set_free(&set);
    assert_holds("out.a", "first");
    assert_holds("out.b", "second");
    assert_int_equal(sweep(false), 2);
}

static void a_write_that_fails_keeps_the_old_files(void **state) {
    (void)state;
    Log log = {0};
    assert_true(file_write_whole("out.a", "old", 3, &log));
    struct rlimit before, limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    limit = (struct rlimit){1000, before.rlim_max};
    (void)signal(SIGXFSZ, SIG_IGN);

    /* The smaller size stays in the stream's buffer, so it fails only at the end. */
    static const char data[100000];
    for (size_t bytes = 2000; bytes <= sizeof data; bytes *= 50) {
        FileSet set = {0};
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
        add(&set, ".a", "new", 3, &log);
        add(&set, ".b", data, bytes, &log);
        bool published = file_set_publish(&set, &log);
        file_set_free(&set);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
        assert_false(published);
        assert_int_equal(log.status, TURBID_FILE_ERROR);
        assert_non_null(strstr(log.error, "out.b"));
        assert_holds("out.a", "old");
        assert_int_equal(sweep(false), 1);
    }
}

static void a_rename_that_fails_takes_back_the_others(void **state) {
    (void)state;
    Log log = {0};
    assert_true(file_write_whole("out.a", "old a", 5, &log));
    assert_true(file_write_whole("out.d", "old d", 5, &log));
    FileSet set = {0};
    const char *const suffixes[] = {".a", ".b", ".c", ".d"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        add(&set, suffixes[i], "new", 3, &log);
    assert_int_equal(mkdir("out.c", 0777), 0);
    assert_false(file_set_publish(&set, &log));
    file_set_free(&set);
    assert_non_null(strstr(log.error, "out.c"));
    assert_holds("out.a", "old a");
    assert_holds("out.d", "old d");
    assert_int_equal(sweep(false), 3);
}

/* Takes the lock as another run's save would. */
static void sets_take_turns(void **state) {
    (void)state;
    int lock = open(".turbid.lock", O_RDWR | O_CREAT, 0666);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    Log log = {0};
    pid_t child = fork();
    if (child == 0) {
        close(lock);
        FileSet set = {0};
        add(&set, ".a", "second", 6, &log);
        add(&set, ".b", "second", 6, &log);
        _exit(!file_set_publish(&set, &log));
    }
    assert_true(file_write_whole("out.a", "first", 5, &log));
    usleep(200000); /* time for a set that ignored the lock to come between the two */
    assert_true(file_write_whole("out.b", "first", 5, &log));
    unlink(".turbid.lock");
    close(lock);
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_holds("out.a", "second");
    assert_holds("out.b", "second");
    assert_int_equal(sweep(false), 2);
}

static void room_is_what_the_disk_has(void **state) {
    (void)state;
    Log log = {0};
    assert_true(file_check_room("out", ".a", 1000, &log));
    assert_false(file_check_room("out", ".a", UINT64_MAX - 1, &log));
    assert_non_null(strstr(log.error, "its file system has space for"));
    assert_int_equal(sweep(false), 0);
}

static void the_check_leaves_no_trace(void **state) {
    (void)state;
    Log log = {0};
    assert_true(file_check_writable("out", ".a", &log));
    assert_int_equal(sweep(false), 0);
    assert_false(file_check_writable("absent/out", ".a", &log));
    assert_non_null(strstr(log.error, "absent/out.a"));
    assert_int_equal(mkdir("out.a", 0777), 0);
    assert_false(file_check_writable("out", ".a", &log));
    char long_name[300] = {0};
    memset(long_name, 'n', sizeof long_name - 1);
    assert_false(file_check_writable(long_name, ".a", &log));
}

static void a_link_is_followed_and_the_umask_applies(void **state) {
    (void)state;
    Log log = {0};
    mode_t before = umask(027);
    assert_true(file_write_whole("real", "old", 3, &log));
    assert_int_equal(symlink("real", "link"), 0);
    assert_true(file_write_whole("link", "new", 3, &log));
    umask(before);
    assert_holds("real", "new");
    struct stat status;
    assert_int_equal(stat("real", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
}

int main(void) {
#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)
    const struct CMUnitTest tests[] = {
        IN_FOLDER(files_appear_only_when_published),
        IN_FOLDER(a_write_that_fails_keeps_the_old_files),
        IN_FOLDER(a_rename_that_fails_takes_back_the_others),
        IN_FOLDER(sets_take_turns),
        IN_FOLDER(room_is_what_the_disk_has),
        IN_FOLDER(the_check_leaves_no_trace),
        IN_FOLDER(a_link_is_followed_and_the_umask_applies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
