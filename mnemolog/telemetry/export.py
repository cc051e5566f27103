"""The SDK of a process that is ours, set up from the standard OTEL_ variables."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import metrics, trace

from mnemolog.errors import ConfigError
from mnemolog.extras import missing_extra
from mnemolog.telemetry.metrics import DURATIONS, SECONDS, Duration
from mnemolog.telemetry.spans import is_tracing

_PROTOCOLS = {"http/protobuf": "http", "grpc": "grpc"}
_OTLP_CLASSES = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter"),
    "METRICS": ("metric_exporter", "OTLPMetricExporter"),
}
# A collector that is down must not keep the process from ending.
_FLUSH_SECONDS = 5.0


@contextmanager
def exporting(service: str, *, scraped: bool) -> Iterator[None]:
    """Set up what the variables ask for, and flush it at the end.

    With `scraped`, the metrics also go to prometheus_client's registry. A provider that the
    process already has, as under `opentelemetry-instrument`, is left as it is.
    """
    disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    spans, readings = ([], []) if disabled else (_chosen("TRACES"), _chosen("METRICS"))
    scraped, providers = scraped and not disabled, []
    if (spans or readings or scraped) and not find_spec("opentelemetry.sdk"):
        raise missing_extra("Exporting traces and metrics", "telemetry")
    if spans and not is_tracing():
        providers.append(_trace(service, spans))
    if (readings or scraped) and not _is_metering():
        providers.append(_meter(service, readings, scraped))
    try:
        yield
    finally:
        # The providers stay usable, as a process can have only one of each.
        flushes = [threading.Thread(target=p.force_flush, daemon=True) for p in providers]
        for flush in flushes:
            flush.start()
        for flush in flushes:
            flush.join(_FLUSH_SECONDS)


def serve_metrics(host: str, port: int) -> str:
    """Answer scrapes from a thread until the process ends, and return the URL."""
    from prometheus_client import start_http_server

    try:
        server, _ = start_http_server(port, host)
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"Cannot serve metrics on {host}, port {port}: {error}. "
            "Choose another --metrics-host or --metrics-port."
        ) from error
    return f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"


def _chosen(signal: str) -> list[str]:
    """Unlike the SDK's own default, OTLP is off until it or an endpoint is named."""
    variable = f"OTEL_{signal}_EXPORTER"
    names = [name.strip().lower() for name in os.environ.get(variable, "").split(",")]
    if names == [""]:
        return ["otlp"] if _otlp_setting(signal, "ENDPOINT") else []
    # A scrape is answered whether or not it is asked for here.
    idle = ("none", "prometheus") if signal == "METRICS" else ("none",)
    if not set(names) <= {"otlp", "console", *idle}:
        raise ConfigError(f"{variable} must be one or more of: otlp, console, {', '.join(idle)}.")
    return [name for name in dict.fromkeys(names) if name not in idle]


def _otlp_setting(signal: str, name: str) -> str:
    names = (f"OTEL_EXPORTER_OTLP_{signal}_{name}", f"OTEL_EXPORTER_OTLP_{name}")
    return next(filter(None, (os.environ.get(each, "").strip() for each in names)), "")


def _otlp(signal: str) -> Any:
    protocol = _PROTOCOLS.get(_otlp_setting(signal, "PROTOCOL") or "http/protobuf")
    if protocol is None:
        raise ConfigError(f"OTEL_EXPORTER_OTLP_PROTOCOL must be {' or '.join(_PROTOCOLS)}.")
    module, cls = _OTLP_CLASSES[signal]
    try:
        endpoint = _otlp_setting(signal, "ENDPOINT")
        if endpoint and protocol == "http" and urlsplit(endpoint).scheme not in ("http", "https"):
            raise ConfigError("OTEL_EXPORTER_OTLP_ENDPOINT must begin with http:// or https://.")
        exporters = import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.{module}")
        return getattr(exporters, cls)()
    except ImportError as error:
        raise ConfigError(
            f"This protocol needs: pip install opentelemetry-exporter-otlp-proto-{protocol}"
        ) from error
    except (ValueError, OSError) as error:
        # Not its message, which may quote a header that holds a secret.
        raise ConfigError(
            f"An OTEL_EXPORTER_OTLP_ variable was refused with {type(error).__name__}."
        ) from error


def _resource(service: str) -> Any:
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    ours = {"service.name": service, "service.version": version("mnemolog")}
    return Resource.create(ours).merge(OTELResourceDetector().detect())


def _trace(service: str, exporters: list[str]) -> Any:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    provider = TracerProvider(resource=_resource(service), shutdown_on_exit=False)
    for name in exporters:
        # Standard output is for --json, and for MCP.
        exporter = _otlp("TRACES") if name == "otlp" else ConsoleSpanExporter(out=sys.stderr)
        provider.add_span_processor(BatchSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return provider


def _meter(service: str, exporters: list[str], scraped: bool) -> Any:
    from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider, export

    readers: list[export.MetricReader] = [
        export.PeriodicExportingMetricReader(
            _otlp("METRICS") if name == "otlp" else export.ConsoleMetricExporter(out=sys.stderr)
        )
        for name in exporters
    ]
    if scraped:
        from opentelemetry.exporter.prometheus import PrometheusMetricReader

        readers.append(PrometheusMetricReader(scope_info_enabled=False))
        for duration in () if exporters else DURATIONS:
            _bypass_sdk(duration)
    provider = MeterProvider(
        readers,
        _resource(service),
        exemplar_filter=None if is_tracing() else AlwaysOffExemplarFilter(),
        shutdown_on_exit=False,
    )
    metrics.set_meter_provider(provider)
    return provider


def _bypass_sdk(duration: Duration) -> None:
    """The SDK takes ten times as long to record a value, which shows in a quick search."""
    from prometheus_client import Histogram

    name, *labels = (each.replace(".", "_") for each in (duration.name, *duration.labels))
    histogram = Histogram(name, duration.description, labels, unit="seconds", buckets=SECONDS)
    series = cache(histogram.labels)
    duration.record = lambda seconds, values: series(*values).observe(seconds)


def _is_metering() -> bool:
    # The API has no public name for the provider that stands in until one is set.
    return type(metrics.get_meter_provider()).__name__ != "_ProxyMeterProvider"
