/* The compiled twin of scan_in_python() in scan.py, which says what the arguments and results mean.
 *
 * The input is hostile. It is read in one place only, next_byte(), and the position moves in one other, skip().
 * Both check the end first. Arithmetic on values from the input is unsigned, so overflow is defined.
 */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_TIMESTAMP (-1)

typedef struct {
    const uint8_t *data;
    Py_ssize_t at;
    Py_ssize_t size;
    long long headers_left; /* negative once there are too many */
} Cursor;

typedef struct {
    int64_t length;
    int64_t timestamp_delta;
    int64_t offset_delta;
    bool has_key;
} Record;

static inline bool next_byte(Cursor *cursor, uint8_t *byte)
{
    if (cursor->at >= cursor->size)
        return false;
    *byte = cursor->data[cursor->at++];
    return true;
}

/* A negative length stands for null, which takes no room. */
static inline bool skip(Cursor *cursor, int64_t length)
{
    if (length > cursor->size - cursor->at)
        return false;
    if (length > 0)
        cursor->at += (Py_ssize_t)length;
    return true;
}

static inline bool read_varint(Cursor *cursor, int width, int64_t *value)
{
    uint64_t bits = 0;
    uint8_t byte;
    for (int shift = 0; shift < width && next_byte(cursor, &byte); shift += 7) {
        bits |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            if (width == 32)
                bits &= UINT32_MAX;
            *value = (int64_t)((bits >> 1) ^ (0 - (bits & 1)));
            return true;
        }
    }
    return false;
}

static inline bool skip_bytes(Cursor *cursor, int64_t *length)
{
    return read_varint(cursor, 32, length) && skip(cursor, *length);
}

static bool skip_headers(Cursor *cursor)
{
    int64_t count, length;
    if (!read_varint(cursor, 32, &count) || count < 0 || count > cursor->size - cursor->at)
        return false;
    if ((cursor->headers_left -= count) < 0)
        return false;
    while (count-- > 0) {
        if (!skip_bytes(cursor, &length) || length < 0) /* the name, which cannot be null */
            return false;
        if (!skip_bytes(cursor, &length))
            return false;
    }
    return true;
}

static bool read_record(Cursor *cursor, Record *record)
{
    int64_t key_length, value_length;
    if (!read_varint(cursor, 32, &record->length))
        return false;
    Py_ssize_t start = cursor->at;
    if (!(skip(cursor, 1) /* the attributes */
          && read_varint(cursor, 64, &record->timestamp_delta)
          && read_varint(cursor, 32, &record->offset_delta)
          && skip_bytes(cursor, &key_length)
          && skip_bytes(cursor, &value_length)
          && skip_headers(cursor)))
        return false;
    record->has_key = key_length >= 0;
    return cursor->at - start == record->length;
}

static bool add_offender(PyObject *offenders, int index, const Record *record, long long timestamp)
{
    PyObject *offender = Py_BuildValue(
        "(iLLO)", index, (long long)record->offset_delta, timestamp, record->has_key ? Py_True : Py_False);
    bool added = offender != NULL && PyList_Append(offenders, offender) == 0;
    Py_XDECREF(offender);
    return added;
}

static PyObject *scan(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    Py_buffer body;
    int count, needs_key, max_offenders;
    long long base_timestamp, earliest, latest, max_headers;
    if (!PyArg_ParseTuple(arguments, "y*iLLLpiL", &body, &count, &base_timestamp, &earliest, &latest, &needs_key,
                          &max_offenders, &max_headers))
        return NULL;

    Cursor cursor = {body.buf, 0, body.len, max_headers < 0 ? 0 : max_headers};
    long long max_timestamp = NO_TIMESTAMP, max_length = 0;
    bool in_order = true;
    PyObject *findings = NULL;
    PyObject *offenders = PyList_New(0);
    if (offenders == NULL)
        goto done;

    for (int index = 0; index < count; index++) {
        Record record;
        if (!read_record(&cursor, &record)) {
            if (cursor.headers_left < 0)
                PyErr_SetString(PyExc_OverflowError, "too many headers");
            else
                PyErr_Format(PyExc_ValueError, "record %d is malformed", index);
            goto done;
        }
        long long timestamp = (long long)((uint64_t)base_timestamp + (uint64_t)record.timestamp_delta);
        bool on_time = timestamp == NO_TIMESTAMP || (earliest <= timestamp && timestamp <= latest);
        if ((!on_time || (needs_key && !record.has_key)) && PyList_Size(offenders) < max_offenders) {
            if (!add_offender(offenders, index, &record, timestamp))
                goto done;
        }
        if (timestamp > max_timestamp)
            max_timestamp = timestamp;
        if (record.length > max_length)
            max_length = record.length;
        if (record.offset_delta != index)
            in_order = false;
    }
    if (cursor.at != cursor.size)
        PyErr_SetString(PyExc_ValueError, "bytes are left after the last record");
    else
        findings = Py_BuildValue("(LLOO)", max_timestamp, max_length, in_order ? Py_True : Py_False, offenders);

done:
    Py_XDECREF(offenders);
    PyBuffer_Release(&body);
    return findings;
}

static PyMethodDef methods[] = {
    {"scan", scan, METH_VARARGS, "The compiled twin of scan_in_python()."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "_scan",
    .m_methods = methods,
};

PyMODINIT_FUNC PyInit__scan(void)
{
    return PyModuleDef_Init(&definition);
}
