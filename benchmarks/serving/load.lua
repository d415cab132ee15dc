-- wrk script. Arguments: a file with the body, a file with one path a line, then header names and values.
local requests = {}

function init(args)
  local body, headers = io.open(args[1], "rb"):read("*a"), {}
  for at = 3, #args, 2 do headers[args[at]] = args[at + 1] end
  for path in io.lines(args[2]) do requests[#requests + 1] = wrk.format("POST", path, headers, body) end
end

function request()
  return requests[math.random(#requests)]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"rate": %f, "p99_ms": %f, "errors": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
