-- wrk -t1 -s calls.lua URL -- BODY EXPECTED
-- Posts BODY, with a new id for its %d each time. Prints the seconds, good replies and faults.
local threads, id = {}, 0
local template, expected
good, bad = 0, 0

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  template, expected = arguments[1], arguments[2]
end

function request()
  id = id + 1
  return wrk.format("POST", nil, nil, template:format(id))
end

function response(status, headers, body)
  if status == 200 and body:find(expected, 1, true) then good = good + 1 else bad = bad + 1 end
end

function done(summary)
  local errors, thread = summary.errors, threads[1]
  local faults = thread:get("bad") + errors.connect + errors.read + errors.write + errors.timeout
  print(summary.duration / 1e6, thread:get("good"), faults)
end
