-- Settles an attempt with its address and its fingerprint. Follows records.lua.

for role in pairs(call.trackers) do
  local tracker = load_tracker(role)
  if #keep(tracker.marks, is_this_call) == 0 then
    release(tracker.marks, call.pair)
    if not call.success then
      table.insert(tracker.marks, { now + call.window, call.id, call.pair })
    elseif not call.is_proxy then
      -- Failures at other accounts stay, or an attacker could wipe them by signing in to their own.
      tracker.marks = without_failures_of(tracker.marks, call.pair)
    end
    save_tracker(role, tracker)
  end
end
