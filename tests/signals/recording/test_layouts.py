"""Tables as instruments, loggers and simulators lay them out. Each is made here from the same two signals."""

import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose

from analogbss.errors import InputError
from analogbss.signals.recording import read

COUNT = 120
VALUES = np.column_stack([np.sin(np.arange(COUNT) / 3 + 1), np.cos(np.arange(COUNT) / 7)]).round(4)
EPOCH = 1_700_000_000
MORNING = datetime.datetime(2025, 3, 4, 10, 11, 12)
LATE = datetime.datetime(2025, 3, 4, 23, 59, 59, 900_000)


def rows(pattern, rate=250, start=MORNING, values=VALUES):
    """`burst` is a time stamped on arrival, ten samples at once. A and B are the signals in thousandths."""
    lines = []
    for k, (a, b) in enumerate(values):
        t, burst = k / rate, (k // 10 * 10) / rate + k % 10 * 1e-5
        fields = {"k": k, "k1": k + 1, "wrap": k % 16, "packet": k // 4, "a": a, "b": b, "A": 1e3 * a, "B": 1e3 * b}
        fields |= {"t": t, "ms": 1e3 * t, "us": 1e6 * t, "up": 1200 + 1e3 * t, "ticks": 500 + round(32768 * t)}
        fields |= {"epoch": EPOCH + t, "epoch_burst": EPOCH + burst, "days": 45720.4 + t / 86400}
        fields |= {f"epoch_{u}": EPOCH * n + round(t * n) for u, n in (("ms", 10**3), ("us", 10**6), ("ns", 10**9))}
        for name, seconds in (("clock", t), ("clock_burst", burst)):
            now = start + datetime.timedelta(seconds=seconds)
            fields |= {name: f"{now:%H:%M:%S.%f}"[:-3], f"{name}_date": now}
        lines.append(pattern.format(**fields) + "\n")
    return "".join(lines)


PAIR = rows("{a},{b}")
LABVIEW = (
    "LabVIEW Measurement\t\nWriter_Version\t2\nDecimal_Separator\t.\nTime\t10:11:12.5\n***End_of_Header***\t\n\t\n"
    "Channels\t2\t\t\nSamples\t120\t120\t\nY_Unit_Label\tVolts\tVolts\t\nX0\t0.0E+0\t0.0E+0\t\n"
    "Delta_X\t0.004000\t0.004000\t\n***End_of_Header***\t\t\t\n"
)
PAGE = "Index   time            v(a)            v(b)\n" + "-" * 60 + "\n"
PRINTED = rows("{k}\t{t:e}\t{a:e}\t{b:e}\t").splitlines(keepends=True)
XYCE = "{k:<12d}{t:.8e}   {a: .8e}   {b: .8e}"

AT_250_HZ = {
    # Times since 1970, and clocks.
    "epoch in ms": "timestamp,a,b\n" + rows("{epoch_ms},{a},{b}"),
    "epoch in µs": "TimeStamp,a,b\n" + rows("{epoch_us},{a},{b}"),
    "epoch in ns": "%time,field.a,field.b\n" + rows("{epoch_ns},{a},{b}"),
    "epoch, untitled": rows("{epoch_ms},{a},{b}"),
    "epoch, untitled and last": rows("{a},{b},{epoch:.3f}"),
    "epoch under any title": "a,b,received\n" + rows("{a},{b},{epoch:.3f}"),
    "epoch beside elapsed time": "unix_time,seconds_elapsed,a,b\n" + rows("{epoch_ns},{t},{a},{b}"),
    "clock": "time,a,b\n" + rows("{clock},{a},{b}"),
    "clock over midnight": "when;a;b\n" + rows("{clock};{a};{b}", start=LATE),
    "ISO dates": "datetime,a,b\n" + rows("{clock_date:%Y-%m-%dT%H:%M:%S.%f}Z,{a},{b}"),
    "date and time apart": "No.,Date,Time,a,b\n" + rows("{k1},{clock_date:%d/%m/%Y},{clock},{a},{b}"),
    "a date at midnight, and a time": "Date,Time,a,b\n" + rows("2025-03-04 00:00:00,{clock},{a},{b}"),
    "twelve-hour clock": "Time,a,b\n" + rows("{clock_date:%m/%d/%Y %I:%M:%S.%f %p},{a},{b}"),
    "clock with a decimal comma": "Zeit;a;b\n" + rows("{clock};{a};{b}").replace(".", ","),
    "minutes and seconds": "'Elapsed time','a','b'\n'hh:mm:ss.mmm','mV','mV'\n" + rows("'0:0{t:.3f}',{A},{B}"),
    "clock between spaces": "date time a b\n" + rows("{clock_date:%Y-%m-%d} {clock} {a} {b}"),
    "clock in bursts beside a timer": "host,millis,a,b\n" + rows("{clock_burst},{up:.0f},{a},{b}"),
    # Serial monitors.
    "arrow": rows("{clock} -> {a},{b}"),
    "arrow, titles and tabs": "10:11:11.500 -> ready\n10:11:11.500 -> a\tb\n" + rows("{clock} -> {a}\t{b}"),
    "arrow and spaces": rows("{clock} -> {a} {b}"),
    "arrow and a timer": rows("{clock} -> {up:.0f},{a},{b}"),
    "stamp in brackets": rows("[{clock_date:%Y-%m-%d %H:%M:%S.%f}] {a}, {b}"),
    "bare stamp": rows("{clock} {a},{b}"),
    "bare stamp, spaced commas": rows("{clock} {a}, {b}"),
    "labels": rows("{clock} -> A0:{a},A1:{b}"),
    "labels and spaces": rows("t_ms={ms:.0f} left={a} right={b}"),
    "labels and tabs": rows("Time: {t}\tX: {a}\tY: {b}"),
    "tuples": rows("({t}, {a}, {b})"),
    "JSON lines": rows('{{"time": {t}, "a": {a}, "b": {b}}}'),
    # A rate or a step in the header.
    "rate in words": "Sample Rate: 250 Hz.  Sample values on linear scale.\n\n" + rows("{a}\t{b}"),
    "rate and an index": "Sample Rate: 250 Hz.\n\n" + rows("{k1}\t{a}\t{b}"),
    "rate and two indices": "Sample Rate: 250 Hz.\n\n" + rows("{k1}\t{a}\t{k1}\t{b}"),
    "rate in a sentence": "2 channels, sampled at 250 Hz\n" + rows("{a}\t{b}"),
    "rate before its words": "ADC at 250 SPS\na,b\n" + PAIR,
    "rate with a prefix": "#Device Name: D2\n#Sample rate: 0.25kHz\n#Samples: 120\n\na,b\n" + PAIR,
    "rate in samples a second": "Record Length,120\nSampling Rate,0.25 kSa/s\na,b\n" + PAIR,
    "rate with its unit first": '"Sample Rate (Hz)","250"\n"a","b"\n' + PAIR,
    "rate for each channel": "Name,a,b\nSampleRate,250,250\nName,a,b\n" + PAIR,
    "rate under its title": "Device,Scan Rate,Channels\nDAQ,250,2\n\na,b\n" + PAIR,
    "rate among others": "# baud rate: 115200, fs=250, gain=24\na,b\n" + PAIR,
    "rate with a decimal comma": "Abtastrate;250,0;Hz\na;b\n" + rows("{a};{b}").replace(".", ","),
    "rate in JSON": '# {"device": "x", "sampling rate": 250, "resolution": [4, 10]}\n' + rows("{wrap}\t{a}\t{b}\t"),
    "rate after a semicolon": ";Nr of samples,120\n;Sample rate,250\nSample,a,b\n" + rows("{k},{a},{b}"),
    "step": "Interval=\t0.004 s\nChannelTitle=\ta\tb\n" + rows("{a}\t{b}"),
    "step in ms": "Time interval :,4.00000mS\nindex,a,b\n" + rows("{k1},{a},{b}"),
    "step for each sample": "run.acq\n4 msec/sample\n2 channels\na\tb\n" + rows("{a}\t{b}"),
    "step in the titles": "CH1V,CH2V,t0 = 0.000000e+00, tInc = 4.000000e-03,\n" + rows("{a},{b},,"),
    "step as a resolution": '"TraceName","a","b"\n"BlockSize",120,120\n"HResolution",4e-3,4e-3\n"HUnit","s","s"\n'
    + rows(",{a},{b}"),
    "step under the index": "'sample interval','a','b'\n'0.004 sec','mV','mV'\n" + rows("{k},{A},{B}"),
    "step beside the samples": "Sample Interval,4e-3,," + PAIR.replace("\n", "\n,,,")[:-3],
    "LabVIEW, no time": LABVIEW + "X_Value\ta\tb\tComment\n" + rows("\t{a}\t{b}"),
    "LabVIEW, one time": LABVIEW + "X_Value\ta\tb\tComment\n" + rows("{t}\t{a}\t{b}"),
    "LabVIEW, a time for each": LABVIEW + "X_Value\ta\tX_Value\tb\tComment\n" + rows("{t}\t{a}\t{t}\t{b}"),
    "rate explains the unit": "# fs = 250\ntime,a,b\n" + rows("{up:.0f},{a},{b}"),
    "rate and stamps in bursts": "%Sample Rate = 250 Hz\nSample Index, a, b, Timestamp, Timestamp (Formatted)\n"
    + rows("{wrap}.0, {a}, {b}, {epoch_burst:.15E}, {clock_burst_date:%Y-%m-%d} {clock_burst}"),
    "rate and ticks": "Sampling frequency: 250 Hz\ntimestamp,a,b\n" + rows("{ticks},{a},{b}"),
    "a scope's rate, but fewer rows": "Sample Rate,1000000.0\nSource,a,b\nSecond,Volt,Volt\n" + rows("{t},{a},{b}"),
    # Units.
    "unit of time in the header": "Horizontal Units,ms\nTIME,a,b\n" + rows("{ms},{a},{b}"),
    "unit of the channels in the header": "Vertical Units,mV,mV\nTIME,a,b\n" + rows("{t},{A},{B}"),
    "a unit for each in the header": "Vertical Units,mV,V\nTIME,a,b\n" + rows("{t},{A},{b}"),
    "full-width brackets": "Time （ms）,a （mV）,b（mV）\n" + rows("{ms},{A},{B}"),
    "units after underscores": "elapsed_us,a_mV,b_mV\n" + rows("{us:.0f},{A},{B}"),
    "unit as a function": "millis(),a,b\n" + rows("{up:.0f},{a},{b}"),
    "micros": "a,b,micros\n" + rows("{a},{b},{us:.0f}"),
    "titles that hold the rate": "Time:250Hz,a,b\n" + rows("{t},{a},{b}"),
    "a row of sample counts": "milliSec\ta\tb\t\n\t120\t120\t\n" + rows("{ms}\t{a}\t{b}\t"),
    "a unit alone": "in s,a in V,b in mV\n" + rows("{t:.5E},{a},{B}"),
    "a unit run on": "timems,a,b\n" + rows("{ms},{a},{b}"),
    "units inside titles": "Time (ms) Run #1,a (mV) Run #1,b (V) Run #1\n" + rows("{ms},{A},{b}"),
    "units of a meter": "Time (s),a (mV DC),b (mVrms)\n" + rows("{t},{A},{B}"),
    "quantities, not nodes": "t(ms),V(mV),I(mA)\n" + rows("{ms},{A},{B}"),
    "a node and its unit": "time,V(a) [mV],V(b)\n" + rows("{t},{A},{b}"),
    "units as R and MATLAB rename them": "Time..ms.,a..mV.,b_mV_\n" + rows("{ms},{A},{B}"),
    "units above the titles": "ms,mV,mV\nTime,a,b\n" + rows("{ms},{A},{B}"),
    "units beside the numbers": "time,unit,a,unit,b,unit\n" + rows("{ms},ms,{A},mV,{b},V"),
    "unit of time in words": "# Times are in microseconds.\ntime,a,b\n" + rows("{us:.0f},{a},{b}"),
    "unit of a setting": "Interval: 4\nInterval unit: ms\na,b\n" + PAIR,
    "unit in the next cell": "Sample rate,0.25,kSPS\na,b\n" + PAIR,
    "a duration in days": "time\ta\tb\n" + rows("0 days 00:00:0{t:.6f}\t{a}\t{b}"),
    "remarks under every unit": "Time\ta\tb\nms\tmV\tmV\nscope\tleft\tright\n" + rows("{ms}\t{A}\t{B}"),
    "remarks under the units": '"TIMESTAMP","RECORD","a","b"\n"TS","RN","mV","mV"\n"","","Smp","Smp"\n'
    + rows('"{clock_date}",{k},{A},{B}'),
    # Counts and second times.
    "a calendar": "year,month,day,hour,minute,second,a,b\n" + rows("2025,3,4,10,11,{t},{a},{b}"),
    "the step beside time": "time,dt,a,b\n" + rows("{t},0.004,{a},{b}"),
    "a clock and its milliseconds": "Sampling interval,4ms\nDate,ms,a,b\n" + rows("{clock:.8},{wrap},{a},{b}"),
    "count last": "time,a,b,counter\n" + rows("{t},{a},{b},{wrap}"),
    "count under any title": "time,Paket,a,b\n" + rows("{t},{k},{a},{b}"),
    "count of packets": "time,packet_id,a,b\n" + rows("{t},{packet},{a},{b}"),
    "index, then untitled time": rows("{k} {t} {a} {b}"),
    "ticks beside time": "time,a,b,cpu\n" + rows("{t},{a},{b},{ticks}"),
    "two units of time": "Time (s),Time (ms),a,b\n" + rows("{t},{ms},{a},{b}"),
    "time beside each, untitled": rows("{t:.5f}\t{a}\t{t:.5f}\t{b}"),
    "a marker now and then": "time,a,b,marker\n" + rows("{t},{a},{b},").replace(",\n", ",7\n", 1),
    # Simulators.
    "pages": "Circuit: rc\nNode    Voltage\n----    -------\na       0\nNo. of Data Rows : 120\n"
    + PAGE + "".join(PRINTED[:55]) + "\f\n" + PAGE + "".join(PRINTED[55:]) + "\nTotal time (seconds) = 0.001\n",
    "runs": "Index       TIME     V(A)     V(B)\n" + rows(XYCE, values=VALUES / 2) + rows(XYCE) + "End of Sweep\n",
}  # fmt: skip


@pytest.mark.parametrize("given", [None, 250])
@pytest.mark.parametrize("layout", AT_250_HZ)
def test_every_layout_gives_the_two_signals(saved, layout, given):
    recording = read(saved(AT_250_HZ[layout]), sample_rate=given)
    assert (recording.sample_rate, recording.uniform) == (250, True)
    assert_allclose(recording.t - recording.t[0], np.arange(COUNT) / 250, atol=1e-9)
    assert_allclose(recording.values, VALUES)


IN_DOUBT = {
    "steps of 4": ("time,a,b\n" + rows("{up:.0f},{a},{b}"), "--time-unit", {"time_unit": "ms"}),
    "steps of 4.0": ("t,a,b\n" + rows("{ms},{a},{b}"), "--time-unit", {"time_unit": "ms"}),
    "steps of 4, untitled": (rows("{up:.0f},{a},{b}"), "--time-unit", {"time_unit": "ms"}),
    "a timer that looks like 1970": ("time,a,b\n" + rows("17{us:08.0f},{a},{b}"), "--time-unit", {"time_unit": "µs"}),
    "a spreadsheet's days": ("Date,a,b\n" + rows("{days:.14f},{a},{b}"), "--time-unit", {"time_unit": "d"}),
    "an unknown title": ("Messpunkt,a,b\n" + rows("{t},{a},{b}"), "--time 1", {"time": "MESSPUNKT"}),
    "an unknown title, last": ("a,b,x\n" + rows("{a},{b},{ms}"), "--time 3", {"time": 3, "time_unit": "ms"}),
    "an x for each": ("v(a) X,v(a) Y,v(b) X,v(b) Y\n" + rows("{t},{a},{t},{b}"), "--time 1", {"time": 1}),
    "whole seconds since 1970": (rows("{a},{b},{epoch:.0f}"), "--sample-rate", {"sample_rate": 250}),
    "a bare count": (rows("{k} {a} {b}"), "--sample-rate", {"sample_rate": 250}),
    "ticks": ("timestamp,a,b\n" + rows("{ticks},{a},{b}"), "--time-unit", {"sample_rate": 250}),
    "stamps in bursts": ("ts,a,b\n" + rows("{epoch_burst:.6f},{a},{b}"), "bursts.*--sample-rate", {"sample_rate": 250}),
    "a clock in bursts": (rows("{clock_burst} -> {a},{b}"), "bursts.*--sample-rate", {"sample_rate": 250}),
    "a coarse clock": ("time,a,b\n" + rows("{clock:.8},{a},{b}"), "repeat.*--sample-rate", {"sample_rate": 250}),
    "a timer that wraps": ("t_ms,a,b\n" + rows("{wrap},{a},{b}"), "--time none", {"time": "none", "sample_rate": 250}),
    "a time for each": ("time,a,time.1,b\n" + rows("{t},{a},1{t},{b}"), "--time 1", {"time": "1"}),
    "two rates": ("fs = 250\nSample rate = 500\na,b\n" + PAIR, "both 250 Hz and 500 Hz", {"sample_rate": 250}),
    "a rate with a comma": ("Sample rate: 44,100 Hz\na,b\n" + PAIR, "--sample-rate", {"sample_rate": 250}),
    "a step with no unit": ("Interval,4\na,b\n" + PAIR, "--sample-rate", {"sample_rate": 250}),
}


@pytest.mark.parametrize("case", IN_DOUBT)
def test_a_doubt_names_the_option_that_settles_it(saved, case):
    text, advice, options = IN_DOUBT[case]
    with pytest.raises(InputError, match=advice):
        read(saved(text))
    recording = read(saved(text), **options)
    assert recording.sample_rate == pytest.approx(250)
    assert_allclose(recording.values, VALUES)


@pytest.mark.parametrize(
    "setting",
    ["Sample rate: 10'000 Hz", "fs = 48_000", "fs = 48*1000", "Sample rate,44,100", "Sample rate, 2,5 kHz",
     "Abtastrate: 44.100 Hz", "Sample rate: 10 samples per minute", "Sample rate: 10 /min", "Interval: 1 min 30 s",
     "Max sample rate: 1 GS/s", "Data rate: 115200"],
)  # fmt: skip
def test_half_a_setting_is_not_taken_for_the_rate(saved, setting):
    with pytest.raises(InputError, match="Give the sample rate"):
        read(saved(f"{setting}\na;b\n" + rows("{a};{b}").replace(".", ",")))


@pytest.mark.parametrize("rate", [1, 1 / 10, 1 / 60, 1 / 900])
def test_a_spreadsheets_dates_are_not_seconds(saved, rate):
    path = saved("time,a,b\n" + rows("{days:.10f},{a},{b}", rate))
    with pytest.raises(InputError, match="--time-unit"):
        read(path)
    assert read(path, time_unit="d").sample_rate == pytest.approx(rate)


def test_assumed_seconds_are_noted_where_they_could_be_milliseconds(saved):
    path = saved("time,a,b\n" + rows("{ms},{a},{b}", 20_000))
    assert "read as seconds, which gives 20 Hz" in " ".join(read(path).notes)
    assert read(path, time_unit="ms").notes == read(saved("time,a,b\n" + rows("{t},{a},{b}", 20_000))).notes == ()


@pytest.mark.parametrize("titles", ["time,x1,x2", "time,y1,y2", "time,V(mV),I(mA)"])
def test_a_logger_is_not_taken_for_a_simulator(saved, titles):
    with pytest.raises(InputError, match="--time-unit"):
        read(saved(f"{titles}\n" + rows("{ms:.0f},{a},{b}")))


def test_a_meter_that_changes_its_range(saved):
    with pytest.raises(InputError, match=r"unit of column 2 \(a\) changes at row 122"):
        read(saved("time,a,unit\n" + rows("{t},{A},mV") + "0.48,1.2,V\n"))


def test_a_whole_title_chooses_its_channel(saved):
    assert read(saved(AT_250_HZ["quantities, not nodes"]), channels=["I(mA)"]).names == ("I",)


def test_large_codes_are_not_dates(saved):
    assert read(saved("CH1,CH2\n" + rows("2000000000,{b}")), sample_rate=250).names == ("CH1", "CH2")


LINEAR = "Sample Rate: 250 Hz.  Sample values on linear scale.\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LINEAR.replace("linear", "dB") + rows("{a}\t{b}"), "in dB, so their signs are lost"),
        ("time,a (dBFS),b (dBFS)\n" + rows("{t},{a},{b}"), r"column 2 \(a\) is in dB"),
        (LINEAR + "\nLeft Channel.\n\n" + rows("{a}") + "\n\nRight Channel.\n\n" + rows("{b}"), "one after the other"),
        (LINEAR + "#CHANNEL:CH1\n" + rows("{a}") + "#CHANNEL:CH2\n" + rows("{b}"), "one after the other"),
        (LINEAR + "Left and right channels on alternate lines.\n" + rows("{a}\n{b}"), "take turns"),
        (PAGE + "".join(PRINTED) + "\f\n" + PAGE.replace("v(", "i(") + "".join(PRINTED), "one after the other"),
        ("time,a\n" + rows("{t},{a}") + rows("{t},{b}"), "backward at row 122.*side by side"),
        ("time,channel,value\n" + rows("{t},1,{a}\n{t},2,{b}"), "repeats at row 3"),
        (LINEAR + "\n".join(",".join(map(str, row)) for row in VALUES.T), "each channel is saved as a row"),
        (rows("{a}") + "\n" + rows("{b}"), "one after the other"),
    ],
    ids=range(10),
)
def test_a_layout_that_cannot_be_read_is_named(saved, text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(saved(text))
    assert "remove" not in str(refusal.value).lower()  # That would join two channels.


@pytest.mark.parametrize("rate", [500, 1000, 2000, 8000])
def test_milliseconds_are_never_guessed_to_be_seconds(saved, rate):
    path = saved("time,a,b\n" + rows("{ms},{a},{b}", rate))
    with pytest.raises(InputError, match="unit of time"):
        read(path)
    assert read(path, time_unit="ms").sample_rate == rate


def test_two_bare_columns_of_whole_numbers(saved):
    codes = np.round(512 + 300 * VALUES).astype(int)
    assert_allclose(read(saved(rows("{a},{b}", values=codes)), sample_rate=500).values, codes)


def test_prose_is_not_taken_for_titles(saved):
    assert read(saved(LINEAR + "Peak: 0.8 (linear).  RMS: -5.1 dB.\n" + rows("{a}\t{b}"))).names == ("ch1", "ch2")


def test_three_whole_numbers_after_an_arrow(saved):
    codes = np.round(512 + 300 * VALUES).astype(int)
    recording = read(saved(rows("{clock} -> {a},{b},{a}", 500, values=codes)))
    assert recording.sample_rate == 500
    assert_allclose(recording.values, codes[:, [0, 1, 0]])


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("rate", "titles", "pattern"),
    [
        (256, "timestamps,a,b\n", "{epoch:.3f},{a},{b}"),
        (8000, "", "{t:.5f}\t{a}\t{t:.5f}\t{b}"),
        (360, "'Elapsed time','II','V'\n'seconds','mV','mV'\n", "{t:.3f},{A},{B}"),
        (800, "# fs = 800\nmillis,a,b\n", "{ms:.0f},{a},{b}"),
    ],
)
def test_rounded_times_are_no_signal(saved, rate, titles, pattern, given):
    values = np.tile(VALUES, (4, 1))
    recording = read(saved(titles + rows(pattern, rate, values=values)), sample_rate=rate if given else None)
    assert (recording.sample_rate, recording.uniform) == (rate, True)
    assert_allclose(recording.values, values)


@pytest.mark.parametrize(
    ("layout", "names"),
    [("minutes and seconds", ("a", "b")), ("labels", ("A0", "A1")), ("pages", ("v(a)", "v(b)")),
     ("LabVIEW, no time", ("a", "b")), ("full-width brackets", ("a", "b")), ("arrow, titles and tabs", ("a", "b")),
     ("a row of sample counts", ("a", "b")), ("units after underscores", ("a_mV", "b_mV"))],
)  # fmt: skip
def test_channels_keep_their_titles(saved, layout, names):
    assert read(saved(AT_250_HZ[layout])).names == names


@pytest.mark.parametrize(
    ("layout", "note"),
    [
        ("count under any title", "Column 2 (Paket) counts"),
        ("ticks beside time", "Column 4 (cpu) holds times"),
        ("a marker now and then", "no number in column 4 (marker)"),
        ("runs", "run 2 of 2"),
        ("a scope's rate, but fewer rows", "states a sample rate of 1 MHz"),
    ],
)
def test_nothing_is_left_out_in_silence(saved, layout, note):
    assert note in " ".join(read(saved(AT_250_HZ[layout])).notes)


@pytest.mark.parametrize("title", ["ramp", "CH2", "sweep (V)", "V(in)"])
def test_a_ramp_that_is_titled_as_a_signal_is_one(saved, title):
    assert read(saved(f"time,{title},b\n" + rows("{t},{k},{b}"))).values[-1, 0] == COUNT - 1


def test_a_column_taken_for_a_count_can_be_had_by_name(saved):
    path = saved("time,code,b\n" + rows("{t},{k},{b}"))
    assert (read(path).names, read(path, channels=["code", "b"]).values[-1, 0]) == (("b",), COUNT - 1)


def test_a_temperature_is_not_time(saved):
    assert read(saved("time,T,delay (ms)\n" + rows("{t},{a},{b}"))).names == ("T", "delay")


def test_a_rising_column_at_another_rate_is_asked_about(saved):
    path = saved(rows("{t},{a}"))
    with pytest.raises(InputError, match=r"--time 1\..*--time none"):
        read(path, sample_rate=100)
    assert len(read(path, sample_rate=100, time=1).names) == 1
    assert len(read(path, sample_rate=100, time="none").names) == 2


def test_stamps_still_show_a_gap_under_a_stated_rate(saved):
    lines = rows("{epoch:.3f},{a},{b}").splitlines(keepends=True)
    recording = read(saved("# fs = 250\ntimestamp,a,b\n" + "".join(lines[:50] + lines[60:])))
    assert not recording.uniform and "gap after 0.196 s" in " ".join(recording.notes)


def test_a_count_shows_lost_samples(saved):
    lines = rows("{k},{a},{b}").splitlines(keepends=True)
    recording = read(saved("n,a,b\n" + "".join(lines[:50] + lines[60:])), sample_rate=250)
    assert "skips after row 51" in " ".join(recording.notes)


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%y %H:%M", "%Y-%m-%d %H:%M:%S"])
def test_dates_in_either_order(saved, form):
    assert read(saved("time,a,b\n" + rows(f"{{clock_date:{form}}},{{a}},{{b}}", 1 / 3600))).t[-1] == 3600 * (COUNT - 1)


def test_clocks_that_differ_are_not_one_capture(saved):
    early, late = (rows("{clock},{a}", start=MORNING.replace(second=second)) for second in (1, 2))
    with pytest.raises(InputError, match="not sampled at the same times"):
        read([saved(early, "a.csv"), saved(late, "b.csv")])


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"time": "clock"}, r"column 1 \(time\), column 2 \(a\)"), ({"time": 9}, "Give a title"),
     ({"time_unit": "V"}, "Give s, ms"), ({"time": "none"}, "Give the sample rate"),
     ({"time_unit": 1e-3}, "time_unit must be text"), ({"time": True}, "time must be a whole number or text")],
)  # fmt: skip
def test_bad_options(saved, options, cause):
    with pytest.raises(InputError, match=cause):
        read(saved("time,a,b\n" + rows("{t},{a},{b}")), **options)


@pytest.mark.parametrize("path", [3, None, ["a.csv", 3]])
def test_a_path_of_the_wrong_type(path):
    with pytest.raises(InputError, match="path must be a path or text"):
        read(path)


def test_the_given_unit_goes_before_the_files(saved):
    assert read(saved("Time (s),a,b\n" + rows("{ms},{a},{b}")), time="Time (s)", time_unit="ms").sample_rate == 250
