<?xml version="1.0" encoding="utf-8"?>
<LinearLayout
    xmlns:android="http://schemas.android.com/apk/res/android"
    style="@style/Column.Screen">
    <TextView
        android:id="@+id/title"
        style="@style/Text.Title"
        android:textSize="28sp"
        android:paddingHorizontal="20dp"
        android:paddingTop="20dp"
        android:paddingBottom="12dp" />
    <ListView android:id="@+id/list" style="@style/List" />
    <View
        android:layout_width="match_parent"
        android:layout_height="1dp"
        android:background="@color/line" />
    <LinearLayout style="@style/Line">
        <Button
            android:id="@+id/tab_inbox"
            style="@style/Tab"
            android:drawableTop="@drawable/ic_inbox" />
        <Button
            android:id="@+id/tab_sessions"
            style="@style/Tab"
            android:drawableTop="@drawable/ic_sessions" />
        <Button
            android:id="@+id/tab_notices"
            style="@style/Tab"
            android:drawableTop="@drawable/ic_notices" />
        <Button
            android:id="@+id/tab_history"
            style="@style/Tab"
            android:drawableTop="@drawable/ic_history" />
        <Button
            android:id="@+id/tab_hosts"
            style="@style/Tab"
            android:drawableTop="@drawable/ic_hosts" />
    </LinearLayout>
</LinearLayout>
