// Loses pairs of objects that own each other, keeps others in a map, says so, and waits for its
// input to end.
#include <cstdio>
#include <map>
#include <memory>
#include <vector>

namespace chat
{

struct Socket;

struct Session {
    std::shared_ptr<Socket> socket;
    std::vector<char> history = std::vector<char>(2000);
};

struct Socket {
    std::shared_ptr<Session> session;
};

struct Room {
    virtual ~Room() = default;
    std::vector<char> log = std::vector<char>(1000);
};

std::map<int, std::unique_ptr<Room>> rooms;

__attribute__((noinline)) void open_session()
{
    auto session = std::make_shared<Session>();
    session->socket = std::make_shared<Socket>();
    session->socket->session = session;
}

__attribute__((noinline)) void open_room(int number)
{
    rooms[number] = std::make_unique<Room>();
}

} // namespace chat

int main()
{
    for (int i = 0; i < 500; i++) {
        chat::open_session();
        chat::open_room(i);
    }
    std::puts("ready");
    std::fflush(stdout);
    return std::getchar() == EOF ? 0 : 1;
}
