-- A script for wrk. If it is given an argument, each request is a PUT with that body. The last line that wrk prints
-- is a report in JSON.

function init(arguments)
  if arguments[1] then
    wrk.method, wrk.body = "PUT", arguments[1]
    wrk.headers["Content-Type"] = "application/octet-stream"
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"rate": %f, "p99_ms": %f, "errors": %d}', 1e6 * summary.requests / summary.duration,
                      latency:percentile(99) / 1e3,
                      errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
