-- wrk script. Arguments: a file with the body, a file with one path a line, then header names and values.
local requests = {}
local next_request = function() return requests[math.random(#requests)] end

function init(args)
  local body, headers = io.open(args[1], "rb"):read("*a"), {}
  for at = 3, #args, 2 do headers[args[at]] = args[at + 1] end
  for path in io.lines(args[2]) do requests[#requests + 1] = wrk.format("POST", path, headers, body) end
  if body:find("$ID", 1, true) then
    -- Ids come in no order, as UUIDs do.
    math.randomseed(os.time())
    local before, after = body:match("^(.*)%$ID(.*)$")
    local whole = wrk.format("POST", io.lines(args[2])(), headers, before .. ("@"):rep(16) .. after)
    local head, tail = whole:sub(1, -#after - 17), after
    next_request = function()
      return head .. string.format("%08x%08x", math.random(2 ^ 31 - 1), math.random(2 ^ 31 - 1)) .. tail
    end
  end
end

function request()
  return next_request()
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"rate": %f, "p99_ms": %f, "errors": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
