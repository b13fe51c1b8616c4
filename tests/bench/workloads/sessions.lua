-- Keeps a window of sessions, each with tables, strings and a closure, and lets the old ones go.
local window, total = {}, 0
for id = 1, 250000 do
  local session = {user = "user-" .. id, cart = {}}
  for item = 1, id % 6 do
    session.cart[item] = {price = item, count = id % 3}
  end
  session.size = function() return #session.cart end
  window[id % 20000] = session
  total = total + session.size()
end
assert(total > 0)
