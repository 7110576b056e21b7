/* What the operating system tells of this machine, and gives to this process. */
#ifndef TURBID_BASE_OS_MACHINE_H
#define TURBID_BASE_OS_MACHINE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Milliseconds on a monotonic clock. A signal handler may call it. */
double now_ms(void);
/* A condition for wait_until. */
void init_timed_condition(pthread_cond_t *condition);
/* False once now_ms has reached the deadline. */
bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline_ms);

/* The cores that this process may use, by its affinity mask and its control groups. */
int usable_cores(void);
/* Equal for processes that may use the same cores of one machine. */
uint64_t affinity_hash(void);
/* The bytes that it may use: the machine's, or its control groups' limit if that is lower. */
uint64_t physical_memory(void);

/* Mapped pages are aligned, zero, and take no memory until they are written. NULL on failure. */
void *map_zeros(size_t bytes);
void unmap(void *data, size_t bytes);
/* Asks for huge pages under an array that is read or written all over. Only a hint. */
void prefer_huge_pages(void *data, size_t bytes);

uint64_t process_id(void);
/* These leave `name` as it is if the system does not tell. */
void read_host_name(char *name, size_t size);
void read_processor_name(char *name, size_t size);

/* What can be told without starting a vendor's runtime. */
bool may_have_gpu(void);
bool may_have_amd_gpu(void);
bool surely_has_amd_gpu(void);

/* As strtod, with a decimal point whatever the locale of the program that we are part of. */
double strtod_plain(const char *text, char **end);

/* Gives a command its arguments in UTF-8, and a terminal that shows UTF-8 and colours. */
void prepare_command(int *argc, char ***argv);

#endif
